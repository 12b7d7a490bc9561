"""Serving a metric as a route. Its signature decides the parameters and the schema."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from django.http import HttpRequest, HttpResponse
from ninja import Path, Query, Router
from pydantic import BaseModel, create_model

from ciboard.api import replies
from ciboard.api.callers import repository_of, require_member
from ciboard.api.paging import Pager
from ciboard.api.parameters import PLACEHOLDERS, LimitParameter, PageParameters, refuse_unknown
from ciboard.api.problems import Refusal
from ciboard.metrics.parameters import WindowParameters, trimmed
from ciboard.rollups.window import Naming, Window

PREFIX = "/repos/{owner}/{repo}/"


@dataclass(frozen=True)
class Route:
    """`metric` takes a `Window` or a `Repository`, then the path's placeholders, then `fixed` and `options` by name.

    It returns a dataclass (of one or several kinds), None for "not found", or a list of dataclasses, each identified
    by the fields in `key`. Where that list can be very long it is an iterator, of which a page takes only its own.
    """

    path: str
    metric: Callable[..., Any]
    description: str
    key: str = ""
    options: type[BaseModel] | None = None
    fixed: Mapping[str, object] = field(default_factory=dict)
    naming: Naming = Naming.JOB
    for_members: bool = False

    @property
    def takes_window(self) -> bool:
        return get_type_hints(self.metric)[next(iter(inspect.signature(self.metric).parameters))] is Window

    @property
    def results(self) -> list[Any]:
        returned = get_type_hints(self.metric)["return"]
        if bool(self.key) != (get_origin(returned) in (list, Iterator)):
            raise TypeError(f"The route {self.path} needs a key if, and only if, it is a list.")
        kinds = get_args(returned) if get_origin(returned) in (list, Iterator, UnionType) else [returned]
        return [kind for kind in kinds if kind is not NoneType]


def add_metric(router: Router, route: Route, tag: str) -> None:
    takes_window, results, key = route.takes_window, route.results, route.key.split()
    option_names = list(route.options.model_fields) if route.options else []

    def answer(request: HttpRequest, placeholders: list[Any], query: Any) -> HttpResponse:
        repository = repository_of(request)
        if route.for_members:
            require_member(request)
        filters = query.filters() if takes_window else None
        pager = Pager(request, query.limit, filters) if key else None
        options = {name: value for name in option_names if (value := getattr(query, name)) is not None}
        subject = Window(repository, filters, route.naming) if filters else repository
        found = route.metric(subject, *placeholders, **route.fixed, **options)
        if found is None:
            raise Refusal(404, "ciboard has no record of this. It may be unfinished, or not synced yet.")
        figures = replies.page_json(results[0], *pager.ranked(found, key)) if pager else replies.object_json(found)
        return replies.figures_reply(request, figures, repository, filters)

    groups = [WindowParameters if takes_window else None, route.options, PageParameters if key else LimitParameter]
    context = replies.WindowContext if takes_window else replies.Context
    schemas = ((replies.page_schema if key else replies.object_schema)(each, context) for each in results)
    schema = reduce(or_, schemas)
    add_view(router, route.path, answer, [group for group in groups if group], schema, route.description, tag)


def add_view(
    router: Router,
    path: str,
    answer: Callable[[HttpRequest, list[Any], Any], HttpResponse],
    parameters: list[type[BaseModel]],
    schema: Any,
    description: str,
    tag: str,
) -> None:
    """A GET under a repository. `answer` gets the path's own placeholders and the query, both checked."""
    names = re.findall(r"{(\w+)}", path)
    query_model = _combined(*parameters)

    def view(request: HttpRequest, place: Any, query: Any) -> HttpResponse:
        refuse_unknown(request, query_model)
        for name, value in query:
            if isinstance(value, str) and value != value.strip():
                setattr(query, name, trimmed(repository_of(request), value) or value)
        return answer(request, [getattr(place, name) for name in names], query)

    view.__annotations__ |= {"place": Path[_place(*names)], "query": Query[query_model]}  # type: ignore[misc, valid-type]
    name = re.sub(r"\W+", "_", path).strip("_")
    router.get(PREFIX + path, response=schema, operation_id=name, url_name=name, summary=description, tags=[tag])(view)


@cache
def _combined(*groups: type[BaseModel]) -> type[BaseModel]:
    return create_model("Parameters", __base__=groups[::-1])


@cache
def _place(*names: str) -> type[BaseModel]:
    return create_model("Place", **{name: PLACEHOLDERS[name] for name in ("owner", "repo", *names)})
