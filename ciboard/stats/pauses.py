"""Whether a failure that has not shown lately has ended, by counts alone."""

from typing import NamedTuple

from ciboard.stats.proportions import rate_drop_p_value

_LEAST_CLEAN, _QUIET_BELOW = 20, 0.02
# Low, since it is asked anew each week, of every step.
_LEAST_DAYS, _ENDED_BELOW = 7, 0.001


class Pause(NamedTuple):
    """It showed in `seen` of `before` executions or days, and in none of the `clean` ones since."""

    seen: int
    before: int
    clean: int

    @property
    def chance(self) -> float:
        return rate_drop_p_value(self.seen, self.before, 0, self.clean)


def is_quiet(executions: Pause) -> bool:
    """Enough to stop advising a fix, but a failure that comes in bursts is often quiet. One gives no rate at all."""
    return executions.seen > 1 and executions.clean >= _LEAST_CLEAN and executions.chance < _QUIET_BELOW


def has_ended(executions: Pause, days: Pause) -> bool:
    """By days too, so that a burst is one witness; and by executions, so that a holiday is none."""
    return is_quiet(executions) and days.clean >= _LEAST_DAYS and max(executions.chance, days.chance) < _ENDED_BELOW
