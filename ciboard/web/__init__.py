"""The dashboard: server-rendered pages over `ciboard.metrics`."""
