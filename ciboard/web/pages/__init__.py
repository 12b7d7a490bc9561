"""The dashboard's pages, one module each. They arrange what `ciboard.metrics` gives them."""
