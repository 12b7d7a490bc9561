"""Each group's rows side by side, for questions about their order."""

import numpy as np

from ciboard.stats.groups import Column, Groups


class GroupedRows:
    """`rows` lists the given rows group by group, each group's in the order given; `group` is each one's group.

    `starts` and `sizes` have an entry for every one of `groups.keys`, even those left with no row.
    """

    def __init__(self, groups: Groups, rows: Column) -> None:
        group = groups.narrow[rows]
        self.rows: Column = rows[np.argsort(group, kind="stable")]  # Up to 16 bits sort in linear time.
        self.sizes: Column = np.bincount(group, minlength=len(groups.keys))
        self.starts: Column = np.cumsum(self.sizes) - self.sizes

    @property
    def group(self) -> Column:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def of(self, group: int) -> Column:
        return self.rows[self.starts[group] : self.starts[group] + self.sizes[group]]

    def ranks(self) -> Column:
        """For each of `rows`, how many of its group come before it."""
        ranks: Column = np.arange(len(self.rows)) - np.repeat(self.starts, self.sizes)
        return ranks

    def newest(self, most: int) -> Column:
        """The last few rows of every group."""
        rows: Column = self.rows[self.ranks() >= np.repeat(self.sizes, self.sizes) - most]
        return rows


def marked(rows: Column, length: int) -> Column:
    """A mask that is true at `rows`."""
    mask = np.zeros(length, np.bool_)
    mask[rows] = True
    return mask


def quantiles(groups: Groups, values: Column, shares: tuple[float, ...], where: Column | None = None) -> Column:
    """`Groups.percentiles` as an array with a row for each share, and NaN where a group has no value."""
    return np.array(groups.percentiles(values, shares, where), float)


def median_error(low_quartile: Column, high_quartile: Column, count: Column) -> Column:
    """The standard error of a median, from the spread of the middle half, which outliers do not widen."""
    error: Column = 0.93 * (high_quartile - low_quartile) / np.sqrt(np.maximum(count, 1))
    return error
