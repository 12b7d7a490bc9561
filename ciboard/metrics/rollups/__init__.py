"""A block of exact columns for each repository and day, rebuilt whenever that day's facts change."""

from ciboard.metrics.rollups.upkeep import refresh, stale_days

__all__ = ["refresh", "stale_days"]
