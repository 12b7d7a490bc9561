"""Listing and adding repositories, and how much of each has been read."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Body, Query, Router
from pydantic import BaseModel, ConfigDict, Field

from ciboard.access.visibility import visible_repositories
from ciboard.api import replies
from ciboard.api.callers import access_of, repository_of
from ciboard.api.paging import Pager
from ciboard.api.parameters import LimitParameter, PageParameters, refuse_unknown
from ciboard.api.problems import bad_parameters
from ciboard.api.serving import add_view
from ciboard.metrics.parameters import Day, optional
from ciboard.rollups.coverage import Coverage, coverage
from ingest import sync
from ingest.base import clock
from ingest.models import Repository

_TAG = "Repositories"
router = Router(tags=[_TAG])


@dataclass(frozen=True)
class KnownRepository:
    """`public` says whether ciboard shows it without sign-in. A `demo` is made up."""

    full_name: str
    default_branch: str
    html_url: str | None
    public: bool
    demo: bool
    coverage: Coverage


class NewRepository(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repository: str = Field(max_length=500, description="OWNER/REPO, or its address on GitHub.")
    since: Day = optional("The first day of history to read. By default, all that GitHub keeps, up to 400 days.")


@router.get(
    "/repos",
    response=replies.page_schema(KnownRepository, BaseModel),
    operation_id="repositories",
    summary="The repositories that the caller may see, in the order in which they were added",
)
def repositories(request: HttpRequest, query: Query[PageParameters]) -> HttpResponse:
    refuse_unknown(request, PageParameters)
    pager = Pager(request, query.limit)
    visible = visible_repositories(access_of(request).caller).order_by("pk")
    rows = list(visible.filter(pk__gt=pager.position[0] if pager.position else 0)[: pager.limit + 1])
    page = rows[: pager.limit]
    link = pager.link(page[-1].pk) if len(rows) > len(page) else None
    known = [_known(repository) for repository in page]
    etag_source = repr(
        [(vars(each) | {"coverage": replies.without_poll_times(each.coverage)}) for each in known] + [link]
    )
    return replies.reply(request, replies.page_json(KnownRepository, known, link), etag_source=etag_source.encode())


@router.post(
    "/repos",
    response={202: KnownRepository},
    operation_id="add_repository",
    summary="Start syncing a repository, or look at it again. Needs a token with the write scope",
)
def add_repository(request: HttpRequest, body: Body[NewRepository]) -> HttpResponse:
    refuse_unknown(request, None)
    if body.since and body.since > clock.today():
        raise bad_parameters({"since": f"{body.since} is in the future, in UTC."})
    try:
        repository = sync.add_repository(body.repository, body.since)
    except sync.SyncError as error:
        raise bad_parameters({"repository": str(error)}) from None
    return HttpResponse(replies.object_json(_known(repository)), content_type="application/json", status=202)


def _known(repository: Repository) -> KnownRepository:
    return KnownRepository(
        full_name=repository.full_name,
        default_branch=repository.default_branch,
        html_url=repository.html_url or None,
        public=repository.is_public,
        demo=repository.is_demo,
        coverage=coverage(repository),
    )


def _coverage(request: HttpRequest, *_: Any) -> HttpResponse:
    return replies.figures_reply(request, b"{}", repository_of(request), None)


add_view(router, "coverage", _coverage, [LimitParameter], replies.Context, "How much has been read, and when", _TAG)
