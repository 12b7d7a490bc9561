"""The tests that logs name: which fail, which are slow, and whose they are."""
