"""Expands `strategy.matrix` into its combinations, as far as the file fixes them."""

import itertools
import math
from dataclasses import dataclass

from ingest.workflows.values import UNKNOWN, Unknown, Value, all_true, as_list, equal, member

# Before exclusions. GitHub runs at most 256 of them.
_MOST_COMBINATIONS = 4096


@dataclass
class Combination:
    values: dict[str, Value]
    shown: list[Value]
    """The values that GitHub adds to the job's name: not those that `include` added to an existing combination."""


@dataclass
class Allowance:
    """Work left to spend on one workflow and those that it calls, so that no file can stall a sync.

    A unit is a microsecond or two.
    """

    left: int = 500_000

    def spend(self, amount: int) -> bool:
        if amount > self.left:
            return False
        self.left -= amount
        return True


def expand(matrix: Value, allowance: Allowance, cost_of_each: int) -> list[Combination] | None:
    """The combinations of a matrix whose expressions were evaluated; None if only the run knew them."""
    if not isinstance(matrix, dict):
        return None
    includes = [entry for entry in as_list(matrix.get("include")) if isinstance(entry, dict)]
    if len(includes) < len(as_list(matrix.get("include"))):
        return None
    # An exclusion that is not known leaves combinations that never ran, which does no harm.
    excludes = [entry for entry in as_list(matrix.get("exclude")) if isinstance(entry, dict) and entry]
    axes = {key: _axis(key, values, includes) for key, values in matrix.items() if key not in ("include", "exclude")}
    size = math.prod(map(len, axes.values())) if axes else 0
    work = (size + len(includes)) * (cost_of_each + len(axes)) + size * (len(includes) + len(excludes))
    if size > _MOST_COMBINATIONS or not allowance.spend(work):
        return None
    products = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()) if axes)
    combinations = [
        Combination(values, list(values.values()))
        for values in products
        if not any(_covers(values, entry) for entry in excludes)
    ]
    added = [entry for entry in includes if not _include(entry, combinations, {key.lower() for key in axes})]
    return combinations + [Combination(dict(entry), list(entry.values())) for entry in added]


def _axis(key: str, values: Value, includes: list[dict[str, Value]]) -> list[Value]:
    if not isinstance(values, Unknown):
        return as_list(values)
    # Of an axis made at run time, the values that `include` speaks of are told apart from all the others.
    named = {repr(entry[key]): entry[key] for entry in includes if key in entry}
    return [*named.values(), UNKNOWN]


def _include(entry: dict[str, Value], combinations: list[Combination], axes: set[str]) -> bool:
    """Add an entry's keys to the combinations that it agrees with, and say whether it surely found one."""
    wanted = {key: value for key, value in entry.items() if key.lower() in axes}
    extra = {key: value for key, value in entry.items() if key not in wanted}
    found = False
    for combination in combinations:
        agrees = _covers(combination.values, wanted)
        if agrees:
            combination.values.update(extra)
            found = True
        elif agrees is None and not any(combination.values.get(key) is UNKNOWN for key in wanted):
            combination.values.update(dict.fromkeys(extra, UNKNOWN))
    return found


def _covers(value: Value, wanted: Value) -> bool | None:
    """Whether a value has all that an entry asks for. An entry need not name every key of an object."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all_true(_covers(member(value, key), part) for key, part in wanted.items())
    if isinstance(value, list) and isinstance(wanted, list):
        return len(wanted) <= len(value) and all_true(map(_covers, value, wanted))
    return equal(value, wanted)
