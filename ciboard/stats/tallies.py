"""Distinct, commonest and largest values by group, and finding rows."""

import numpy as np

from ciboard.stats.groups import Column, Groups, chunks, looked_up, pair


def distinct(groups: Groups, values: Column) -> list[int]:
    """How many different values other than 0 each group has."""
    known = values > 0
    cells = np.unique(pair(groups.of_row[known], values[known]))
    counts: list[int] = np.bincount(cells >> 32, minlength=len(groups.keys)).tolist()
    return counts


def commonest(groups: Groups, values: Column, where: Column | None = None) -> list[int]:
    """Each group's most frequent value other than 0; 0 where it has none."""
    known = values > 0 if where is None else (values > 0) & where
    cells, counts = np.unique(pair(groups.narrow[known], values[known]), return_counts=True)
    best = np.zeros(len(groups.keys), np.int64)
    np.maximum.at(best, cells >> 32, pair(counts, cells & 0xFFFFFFFF))
    found: list[int] = (best & 0xFFFFFFFF).tolist()
    return found


def is_repeated(ids: Column) -> Column:
    """For each row, whether another has its id. Quicker than `Groups` where most have not."""
    ordered, repeated = np.sort(ids), np.zeros(int(ids.max(initial=0)) + 1, np.bool_)
    repeated[ordered[1:][ordered[1:] == ordered[:-1]]] = True
    return looked_up(repeated, ids)


def largest_first(groups: Groups, values: Column, where: Column) -> list[tuple[int, float]]:
    """Each key with its sum, unless that is 0."""
    sums = zip(groups.keys, groups.sum(values, where), strict=True)
    return sorted((each for each in sums if each[1]), key=lambda each: -each[1])


def most_by(places: Column, count: int, values: Column, where: Column) -> Column:
    """For each of `count` places, the largest value among its rows in `where`, and at least 0. -1 is the last."""
    most = np.zeros(count, values.dtype)
    for chunk in chunks(len(places)):
        np.maximum.at(most, places[chunk].astype(np.intp), values[chunk] * where[chunk])
    return most


def positions_in(ids: Column, wanted: Column) -> Column:
    """Where each of `wanted` is among `ids`; -1 where it is not."""
    found, order = np.full(len(wanted), -1, np.int32), np.argsort(ids)
    ordered = ids[order]
    for chunk in chunks(len(wanted)) if len(ids) else ():
        places = np.searchsorted(ordered, wanted[chunk])
        found[chunk] = np.where(ordered.take(places, mode="clip") == wanted[chunk], order.take(places, mode="clip"), -1)
    return found


def rows_by_group(groups: Groups, where: Column) -> list[Column]:
    """The positions of each group's rows, in order."""
    rows = np.flatnonzero(where)
    order = np.argsort(groups.narrow[rows], kind="stable")  # Up to 16 bits sort in linear time.
    return np.split(rows[order], np.cumsum(groups.count(where)))[:-1]
