"""The JSON API and the Prometheus endpoint: a thin surface over `ciboard.metrics`."""
