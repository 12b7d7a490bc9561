"""What a GPU-hour costs, so that money can stand beside any figure of GPU-hours."""

from dataclasses import dataclass

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.table import Table
from ciboard.rollups.window import JobName, Window
from ciboard.stats.tallies import rows_by_group
from ciboard.text import formats
from ingest.models import Repository
from ingest.store.active_rules import rules_for


@dataclass(frozen=True)
class Price:
    """Some GPU-hours, times `per_gpu_hour`, are their cost. Only `priced_share` of them ran on runners with a price.

    Unless `is_uniform`, their runners' prices differ, and the cost of only a part of those hours is an estimate.
    """

    per_gpu_hour: float
    currency: str
    priced_share: float
    is_uniform: bool


@dataclass(frozen=True)
class JobPrice(Price):
    workflow: str
    job: str


def price_of(repository: Repository, table: Table) -> Price | None:
    """None where none of its GPU-hours has a price, as for a reader who may not see money."""
    if np.isnan(table["price"]).all():
        return None
    return mean_price(table.gpu_hours(), table["gpus"], table["price"], rules_for(repository).currency)


def mean_price(gpu_hours: Column, gpus: Column, hourly: Column, currency: str) -> Price | None:
    """`hourly` is for the runner, however many GPUs it has, and NaN where there is none."""
    priced = (gpu_hours > 0) & ~np.isnan(hourly)
    if not priced.any():
        return None
    each, total = hourly[priced].astype(float) / gpus[priced], gpu_hours.sum()
    share = round(float(gpu_hours[priced].sum() / total), 6)
    is_uniform = share == 1 and bool(np.allclose(each, each[0]))
    return Price(round(float(each @ gpu_hours[priced] / total), 6), currency, share, is_uniform)


@once_per_window
def prices_by_job(window: Window) -> dict[JobName, Price]:
    table = window.executions
    if np.isnan(table["price"]).all():
        return {}
    jobs, currency = table.groups("job"), rules_for(window.repository).currency
    names, columns = window.job_names(jobs.keys), (table.gpu_hours(), table["gpus"], table["price"])
    return {
        names[job]: price
        for job, rows in zip(jobs.keys, rows_by_group(jobs, table["gpus"] > 0), strict=True)
        if len(rows) and (price := mean_price(columns[0][rows], columns[1][rows], columns[2][rows], currency))
    }


def job_prices(window: Window) -> list[JobPrice]:
    return [JobPrice(**vars(price), **name._asdict()) for name, price in sorted(prices_by_job(window).items())]


def cost_words(price: Price | None, gpu_hours: float | None, *, whole: bool = False) -> str:
    """Such as "$12.50" or "about $80 where priced". `whole` says that these are all the hours behind the price."""
    if price is None or not gpu_hours:
        return ""
    amount = formats.money(gpu_hours * price.per_gpu_hour, price.currency)
    return f"{'' if whole or price.is_uniform else 'about '}{amount}{' where priced' if price.priced_share < 1 else ''}"
