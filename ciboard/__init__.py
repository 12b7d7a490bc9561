"""Facts to answers: the metrics, and the dashboard, API and digest that show them."""

__version__ = "0.2.0"
