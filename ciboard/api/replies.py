"""Turning results into JSON replies with ETags, and the schemas of those replies."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import date
from functools import cache
from typing import Any, get_type_hints

from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from pydantic import BaseModel, Field, TypeAdapter, create_model
from pydantic_core import to_json

from ciboard.rollups.coverage import Coverage, coverage
from ciboard.rollups.window import Filters
from ingest.models import Repository


class Context(BaseModel):
    """What a reply about a repository has beside its figures."""

    coverage: Coverage


class WindowContext(Context):
    since: date = Field(description="The first day that the figures cover.")
    until: date = Field(description="The last day that they cover.")


@cache
def page_schema(row: Any, context: type[BaseModel]) -> type[BaseModel]:
    link = Field(description="The address of the next page; null on the last.")
    return create_model(f"{row.__name__}Page", __base__=context, items=(list[row], ...), next=(str | None, link))


@cache
def object_schema(result: Any, context: type[BaseModel]) -> type[BaseModel]:
    types = get_type_hints(result)
    own: dict[str, Any] = {field.name: (types[field.name], ...) for field in fields(result)}
    if taken := own.keys() & {"items", "next", *context.model_fields}:
        raise TypeError(f"{result.__name__} has fields that replies use for something else: {sorted(taken)}")
    return create_model(f"{result.__name__}Reply", __base__=context, __doc__=result.__doc__, **own)


def page_json(row: Any, items: Sequence[object], next_url: str | None) -> bytes:
    return b'{"items":%b,"next":%b}' % (_adapter(list[row]).dump_json(items), to_json(next_url))


def object_json(result: Any) -> bytes:
    return _adapter(result.__class__).dump_json(result)


def figures_reply(
    request: HttpRequest, figures: bytes, repository: Repository, filters: Filters | None
) -> HttpResponse:
    """`figures` is a JSON object, to which the window and the coverage are added."""
    known = coverage(repository)
    window = _days(filters)
    body = _merged(figures, window, b'{"coverage":%b}' % object_json(known))
    response = reply(request, body, etag_source=figures + window + object_json(without_poll_times(known)))
    if known.as_of:
        response["Ciboard-As-Of"] = to_json(known.as_of).strip(b'"')
    return response


def fleet_reply(
    request: HttpRequest, figures: bytes, repositories: Sequence[Repository], filters: Filters | None = None
) -> HttpResponse:
    """Likewise, with the coverage of each repository."""
    known = {repository.full_name: coverage(repository) for repository in repositories}
    steady = figures + _days(filters) + to_json([*map(without_poll_times, known.values())])
    return reply(request, _merged(figures, _days(filters), to_json({"coverage": known})), etag_source=steady)


def _days(filters: Filters | None) -> bytes:
    return to_json({"since": filters.since, "until": filters.until} if filters else {})


def without_poll_times(known: Coverage) -> Coverage:
    """For an ETag: the coverage without the times that change on every poll, even one that finds nothing."""
    return replace(known, as_of=None, expected_finish=None)


def reply(
    request: HttpRequest, body: bytes, content_type: str = "application/json", etag_source: bytes | None = None
) -> HttpResponse:
    """304 if the caller has this body already, or one with the same `etag_source`."""
    etag = f'W/"{hashlib.sha256(etag_source or body).hexdigest()[:32]}"'
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    response = HttpResponse(body, content_type=content_type, headers=headers)
    return get_conditional_response(request, etag=etag, response=response) or response


def _merged(*objects: bytes) -> bytes:
    return b"{%b}" % b",".join(members for each in objects if (members := each[1:-1]))


@cache
def _adapter(result: Any) -> TypeAdapter[Any]:
    """Writes the metrics' dataclasses as they are, with no validation row by row."""
    return TypeAdapter(result)
