"""The money beside a page's GPU-hours. Without prices there is none."""

from typing import Any

from ciboard.metrics.executions.listing import Selection, select
from ciboard.metrics.usage.prices import cost_words, mean_price, price_of, prices_by_job
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.table import Table
from ciboard.rollups.window import JobName
from ciboard.web.pages.parts import wording
from ciboard.web.pages.parts.frame import Page
from ingest.store.active_rules import rules_for


def of_job(page: Page, row: Any, hours: float | None, *, whole: bool = False) -> str:
    """For a row with `workflow` and `job`."""
    return cost_words(prices_by_job(page.window).get(JobName(row.workflow, row.job)), hours, whole=whole)


def of_selected(page: Page, hours: float | None, *, whole: bool = True, **selection: Any) -> str:
    """For the hours of the executions that a `Selection` takes or, unless `whole`, for a part of them."""
    if not hours or not prices_by_job(page.window):
        return ""
    return cost_words(price_of(page.repository, select(page.window, Selection(**selection))), hours, whole=whole)


def used_by(page: Page, table: Table, part: Column | None = None) -> str:
    """The executions' GPU-hours, or that part of each, in words and with their cost."""
    hours = table.gpu_hours() if part is None else part
    price = mean_price(hours, table["gpus"], table["price"], rules_for(page.repository).currency)
    cost = cost_words(price, hours.sum(), whole=True)
    return wording.gpu_hours(hours.sum(), hours[table["gpus_assumed"]].sum(), cost)
