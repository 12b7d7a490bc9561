"""Finding repositories, workflows, jobs, steps, pools and runners by words of their names."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Length

from ciboard.rollups.series.catalog import catalog_of
from ciboard.rollups.window import Filters, Window
from ciboard.text.paths import page_path
from ciboard.web.pages.parts.filters import workflow_label
from ingest.models import Name, Repository
from ingest.store import bulk, names

# Far more than are shown, since a series may have had thousands of names.
_MOST_READ = 20_000


class Found(NamedTuple):
    kind: str
    name: str
    within: str
    repository: str
    url: str


def by_words(repositories: Mapping[int, Repository], words: list[str], most: int) -> list[Found]:
    """Repositories, then workflows, pools and runners, jobs and steps, the shortest names first."""
    own = [
        Found("repository", name, "", name, page_path(name))
        for name in (each.full_name for each in repositories.values())
        if all(word.casefold() in name.casefold() for word in words)
    ]
    tests = [holding("text", word) for word in words]
    # The sum keeps the database off the repository's index, whose order is random: a plain scan is far quicker.
    visible = Name.objects.alias(of=F("repository_id") + 0).filter(of__in=list(repositories))
    nested, outermost = visible.filter(parent__gt=0), visible.filter(*tests, parent=0)
    workflows = outermost.filter(id__in=nested.values("parent")).order_by(Length("text"), "id")
    is_job = Exists(Name.objects.filter(id=OuterRef("parent"), parent=0))
    jobs_then_steps = nested.filter(*tests).order_by(is_job.desc(), Length("text"), "id")
    found = chain(
        own,
        _in_workflows(repositories, workflows),
        _machines(repositories, outermost, most),
        _in_workflows(repositories, jobs_then_steps),
    )
    return list(islice(found, most))


def holding(field: str, word: str) -> Q:
    return Q(**{f"{field}__icontains": word}) if word.isascii() else Q(**{f"{field}__regex": _in_any_case(word)})


def _in_any_case(word: str) -> str:
    """A pattern, since SQLite's LIKE, and Postgres in the C locale, know the case of ASCII letters only."""
    return "".join(
        f"(?:{re.escape(letter.lower())}|{re.escape(letter.upper())}|{re.escape(letter)})" for letter in word
    )


def _machines(repositories: Mapping[int, Repository], matching: QuerySet[Name], most: int) -> Iterator[Found]:
    """Only its use shows that a name is a pool's or a runner's, so these are of the days that their pages open on."""
    # This reads every name, so it is asked only once.
    owners, ids = np.array(list(matching.values_list("repository_id", "id")), np.int64).reshape(-1, 2).T
    for pk in np.unique(owners).tolist():
        window, name = Window(repositories[pk], Filters.last()), repositories[pk].full_name
        for kind, route, used in (
            ("pool", "pools", np.append(window.executions["pool"], window.unstarted["pool"])),
            ("runner", "executions", window.executions["runner"]),
        ):
            own = Name.objects.filter(id__in=bulk.among(ids[np.isin(ids, used, kind="table")].tolist()))
            for text in own.order_by(Length("text"), "text").values_list("text", flat=True)[:most]:
                yield Found(kind, text, "", name, page_path(name, route, **{kind: text}))


def _in_workflows(repositories: Mapping[int, Repository], matching: QuerySet[Name]) -> Iterator[Found]:
    """A job is found by any name that it has had, and given once, as its series."""
    rows = list(matching.values_list("repository_id", "parent", "text")[:_MOST_READ])
    parents = names.entries_of(parent for _, parent, _ in rows)
    paths = names.texts_of(grandparent for grandparent, _ in parents.values())
    catalogs, seen = {pk: catalog_of(repositories[pk]) for pk in {pk for pk, _, _ in rows}}, set()
    for pk, parent, text in rows:
        grandparent, above = parents[parent]
        parts = [*filter(None, (paths[grandparent], above)), text]
        if parts[1:] and (series := catalogs[pk].named(parts[1]).get(parts[0])):
            parts[1] = series.name
        if (pk, *parts) not in seen:
            seen.add((pk, *parts))
            yield _named(repositories[pk].full_name, parts)


def _named(repository: str, parts: list[str]) -> Found:
    """`parts` are a workflow, then perhaps a job and a step."""
    keys = dict(zip(("workflow", "job", "step"), parts, strict=False))
    kind = list(keys)[-1]
    url = page_path(repository, "overview" if kind == "workflow" else kind, **keys)
    shown = [workflow_label(parts[0]), *parts[1:]]
    return Found(kind, shown[-1], " › ".join(shown[:-1]), repository, url)
