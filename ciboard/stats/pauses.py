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
    """Enough to stop advising a fix, though a failure that comes in bursts is often quiet. A single one has no rate."""
    return executions.seen > 1 and executions.clean >= _LEAST_CLEAN and executions.chance < _QUIET_BELOW


def may_have_ended(executions: Pause, days_since: int) -> bool:
    """The part of the test that is cheap to ask. `has_ended` must follow."""
    return days_since >= _LEAST_DAYS and is_quiet(executions) and executions.chance < _ENDED_BELOW


def has_ended(days_run: Pause) -> bool:
    """By days, so that a burst counts once; and only by those on which it ran, so that a holiday proves nothing."""
    return days_run.chance < _ENDED_BELOW
