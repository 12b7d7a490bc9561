"""The filters in a page's address, and the bar that sets them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from django.http import QueryDict
from pydantic import BaseModel, ValidationError

from ciboard.metrics.executions.filter_options import filter_options
from ciboard.metrics.parameters import DAY_PATTERN, BadParameterError, WindowParameters, remedies, trimmed
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Window
from ingest.base import clock
from ingest.models import Repository
from ingest.store import names

Value = TypeVar("Value")
Model = TypeVar("Model", bound=BaseModel)

PERIOD = ("days", "since", "until")
# The filters that have a field in the bar, with the names that occur as its options.
_NAMED = ("branch", "event", "workflow", "pool", "job")
# In the order in which links give them.
FILTERS = tuple(dict.fromkeys((*PERIOD, *_NAMED, *WindowParameters.model_fields)))
_PRESETS = {1: "Today", 7: "Last 7 days", 14: "Last 14 days", 30: "Last 30 days", 90: "Last 90 days", 365: "Last year"}
_CUSTOM = "custom"
_MOST_DAYS = 3660
_YEARS = range(2000, 3000)
_GPU = {"true": True, "false": False, "all": None}


@dataclass(frozen=True)
class Control:
    """A select; or, with `kind` "text" or "date", an input whose options are suggestions."""

    name: str
    label: str
    value: str
    options: Mapping[str, str]
    kind: str = "select"

    def pairs(self) -> list[tuple[str, str]]:
        # In a template, `options.items` would find a pool that is called "items".
        return list(self.options.items())


def tidied(repository: Repository, query: QueryDict) -> Any:
    """Without stray spaces, so that the bar and the links show what is filtered by."""
    tidy = query.copy()
    for name, text in query.items():
        if (meant := trimmed(repository, str(text))) != text:
            tidy[name] = meant
    return tidy


def has_dates_swapped(query: Mapping[str, object]) -> bool:
    """Days that are written as they must be sort as text."""
    since, until = (str(query.get(name, "")) for name in ("since", "until"))
    return all(re.fullmatch(DAY_PATTERN, day) for day in (since, until)) and since > until


def read_filters(query: QueryDict) -> tuple[Filters, dict[str, str]]:
    """The filters, and the parameters that links must repeat to keep them. Pages add `days` and `gpu=all`."""
    given = {name: text for name in FILTERS if (text := query.get(name))}
    if given.get("days") == _CUSTOM:
        del given["days"]
    elif "days" in given and "since" in given:
        # The bar sends its dates along when a preset is chosen in their place.
        given = {name: text for name, text in given.items() if name not in ("since", "until")}
    if has_dates_swapped(given):
        given["since"], given["until"] = given["until"], given["since"]
    days = read_number(given, "days", _MOST_DAYS) or DEFAULT_DAYS
    parameters = read_parameters(WindowParameters, {**given, "gpu": read_choice(given, "gpu", _GPU)})
    # Charts draw every day of the period, so pages take a narrower range than the API.
    for name, day in (("until", parameters.until), ("since", parameters.since)):
        if day and day.year not in _YEARS:
            raise BadParameterError(name, f"Give a day in the years {_YEARS[0]} to {_YEARS[-1]}.")
    filters = parameters.filters(days)
    if filters.days > _MOST_DAYS:
        raise BadParameterError("since", f"Give a period of at most {_MOST_DAYS:,} days.")
    return filters, given


def read_parameters(model: type[Model], query: Mapping[str, object]) -> Model:
    """Ignores parameters that the model lacks, and empty ones: a form sends its blank fields too."""
    values = {name: names.clean(value) for name in model.model_fields if (value := query.get(name)) not in (None, "")}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise BadParameterError(*next(iter(remedies(error.errors()).items()))) from None


def read_number(query: Mapping[str, object], name: str, largest: int) -> int | None:
    if not (text := str(query.get(name, ""))):
        return None
    if not re.fullmatch("[0-9]{1,19}", text) or not 1 <= int(text) <= largest:
        raise BadParameterError(name, f"Give a whole number from 1 to {largest:,}.")
    return int(text)


def read_choice(query: Mapping[str, object], name: str, choices: Mapping[str, Value]) -> Value | None:
    text = str(query.get(name, ""))
    if text and text not in choices:
        raise BadParameterError(name, f"Give one of: {', '.join(choices)}.")
    return choices.get(text)


def controls(window: Window, query: QueryDict, offered: Collection[str]) -> list[Control]:
    """The bar's fields. Without a parameter for it, the window's `gpu` is the page's default."""
    filters, bar = window.filters, []
    if "days" in offered:
        bar += _period_controls(filters, custom=query.get("days") == _CUSTOM)
    named = [each for each in _NAMED if each in offered]
    options = filter_options(window) if named else None
    for name in named:
        value = getattr(filters, name) or ""
        known = {text: workflow_label(text) if name == "workflow" else text for text in getattr(options, name)}
        if name in ("branch", "job"):
            bar.append(Control(name, name.title(), value, known, "text"))
        else:
            bar.append(Control(name, name.title(), value, {"": "All", value: value or "All"} | known))
    if "series" in offered and filters.series:
        bar.append(Control("series", "Series", filters.series, {}, "text"))
    if "gpu" in offered:
        titles = {"all": "All jobs", "true": "GPU only", "false": "No GPU"}
        choices = {query.get("gpu", "") if _GPU[text] is filters.gpu else text: titles[text] for text in titles}
        bar.append(Control("gpu", "Show", query.get("gpu", ""), choices))
    return bar


def _period_controls(filters: Filters, custom: bool) -> list[Control]:
    presets = {str(days): title for days, title in _PRESETS.items()} | {_CUSTOM: "Custom dates"}
    if not custom and filters.until == clock.today() and filters.days in _PRESETS:
        return [Control("days", "Period", str(filters.days), presets)]
    return [
        Control("days", "Period", _CUSTOM, presets),
        Control("since", "From", str(filters.since), {}, "date"),
        Control("until", "To", str(filters.until), {}, "date"),
    ]


def workflow_label(path: str) -> str:
    return path.removeprefix(".github/workflows/")
