import numpy as np
import pytest

from ciboard.stats.groups import Groups, percentile


@pytest.mark.parametrize("share_chosen", [0, 0.0002, 0.9])
@pytest.mark.parametrize("spacing", [1, 10**9], ids=["dense", "sparse"])
def test_a_long_column_gives_what_each_group_gives_alone(spacing, share_chosen):
    dice, length = np.random.default_rng(1), 150_000
    column = 7 + spacing * dice.geometric(0.5, length)
    values, where = dice.integers(-1, 50, length), dice.random(length) < share_chosen
    groups = Groups(column)
    own = [np.flatnonzero((column == key) & where) for key in groups.keys]

    assert groups.keys == sorted(set(column.tolist()))
    assert (groups.spread(groups.key_column) == column).all()
    assert groups.count(where) == groups.count(np.flatnonzero(where)) == list(map(len, own))
    assert groups.sum(values, where) == [values[rows].sum() for rows in own]
    assert groups.first_row(where).tolist() == [rows[0] if len(rows) else -1 for rows in own]
    assert groups.last_row(where).tolist() == [rows[-1] if len(rows) else -1 for rows in own]
    assert groups.percentiles(values, [0.95], where) == [[percentile(values[rows], 0.95) for rows in own]]
