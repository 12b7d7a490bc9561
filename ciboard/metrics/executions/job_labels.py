"""What a job is called in a sentence or a title."""

from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window
from ciboard.text.names import LONGEST_NAME, shorten


def job_label(window: Window, job: str, most: int = LONGEST_NAME) -> str:
    """Its name, cut if need be so that it differs from the window's other jobs."""
    return shorten(job, _names(window) if len(job) > most else (), most)


@once_per_window
def _names(window: Window) -> frozenset[str]:
    return frozenset(name.job for name in window.job_names(window.executions.groups("job").keys).values())
