"""Links to a repository's pages, by the names that the routes have in `urls.py`."""

from collections.abc import Mapping
from datetime import date, datetime
from functools import lru_cache
from urllib.parse import urlencode

from django.urls import reverse

Parameter = str | int | bool | date | None

# The page of a job or a step shows that job whatever these filters were, so its address holds them under other names.
_ONE_JOB = ("job", "step")
_SET_ASIDE = {name: f"outer_{name}" for name in ("workflow", "job", "series", "gpu")}


def page_path(repository: str, route: str = "overview", /, *arguments: str | int, **parameters: Parameter) -> str:
    """`page_path("acme/trainer", "run", 42, days=7)`: `arguments` fill the route, and `parameters` the query.

    Parameters that are None are left out. Raises `NoReverseMatch` if there is no such route.
    """
    query = {name: _text(value) for name, value in parameters.items() if value is not None}
    return _reversed(route, *repository.split("/", 1), *arguments) + (f"?{urlencode(query)}" if query else "")


def filtered_path(
    repository: str, filters: Mapping[str, Parameter], route: str, /, *arguments: str | int, **parameters: Parameter
) -> str:
    """`page_path` with the filters in force, which `parameters` override."""
    if route in _ONE_JOB:
        filters = {_SET_ASIDE.get(name, name): value for name, value in filters.items()}
    return page_path(repository, route, *arguments, **{**filters, **parameters})


def filters_set_aside(route: str, query: Mapping[str, object]) -> dict[str, str | None]:
    """What to go back to on leaving a page that `filtered_path` led to. None for a filter that was not set."""
    pairs = _SET_ASIDE.items() if route in _ONE_JOB else ()
    return {name: str(query.get(aside, "")) or None for name, aside in pairs}


@lru_cache(maxsize=4096)
def _reversed(route: str, *arguments: str | int) -> str:
    """A page has hundreds of links to a few routes."""
    return reverse(route, args=arguments)


def _text(value: Parameter) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)
