"""Texts to the ids of `Name` rows, and back. Id 0 is the empty text."""

import hashlib
import re
from collections.abc import Iterable

from django.db import connection, transaction

from ingest.models import Name, Repository
from ingest.store import bulk

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# For more, Postgres would first compile the query to machine code, which takes longer than to answer it.
_LOOK_UPS_AT_ONCE = 5000


def clean(value: object) -> str:
    """Any JSON value as text that both databases accept."""
    return "" if value is None else _UNSTORABLE.sub("\ufffd", str(value))


def intern(repository: Repository, texts: Iterable[str]) -> dict[str, int]:
    found = intern_children(repository, ((0, text) for text in set(texts) if text))
    return {"": 0} | {text: id_ for (_, text), id_ in found.items()}


def intern_children(repository: Repository, keys: Iterable[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """The id of each (parent, text), stored now if it is new."""
    digests = {key: _digest(*key) for key in set(keys)}
    ids = _ids(repository, digests.values())
    if new := sorted(key for key, digest in digests.items() if digest not in ids):
        with transaction.atomic():
            bulk.lock(repository)
            rows = [Name(repository_id=repository.pk, digest=digests[key], parent=key[0], text=key[1]) for key in new]
            bulk.upsert(rows, key=["repository_id", "digest"])
        ids |= _ids(repository, (digests[key] for key in new))
    return {key: ids[digest] for key, digest in digests.items()}


def find(repository: Repository, text: str, parents: Iterable[int] = (0,)) -> list[int]:
    """The ids that the text has under any of the parents. Stores nothing."""
    return list(_ids(repository, (_digest(parent, clean(text)) for parent in parents)).values())


def find_children(repository: Repository, keys: Iterable[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """The id of each (parent, text) that is stored."""
    by_digest = {_digest(parent, clean(text)): (parent, text) for parent, text in keys}
    return {by_digest[digest]: id_ for digest, id_ in _ids(repository, by_digest).items()}


def texts_of(ids: Iterable[int]) -> dict[int, str]:
    return {id_: text for id_, (_, text) in entries_of(ids).items()}


def entries_of(ids: Iterable[int]) -> dict[int, tuple[int, str]]:
    """The parent and text of each id."""
    wanted = set(ids) - {0}
    rows = Name.objects.filter(id__in=bulk.among(wanted)).values_list("id", "parent", "text") if wanted else []
    return {0: (0, "")} | {id_: (parent, text) for id_, parent, text in rows}


def _digest(parent: int, text: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{parent}:{text}".encode(), digest_size=8).digest(), signed=True)


def _ids(repository: Repository, digests: Iterable[int]) -> dict[int, int]:
    """One look-up for each. Given a join, Postgres reads all the names of a repository that its statistics lack."""
    one, found = "SELECT id FROM ingest_name WHERE repository_id = %s AND digest = value LIMIT 1", dict[int, int]()
    with connection.cursor() as cursor:
        for wanted in map(bulk.among, bulk.batches(sorted(digests), _LOOK_UPS_AT_ONCE)):
            cursor.execute(f"SELECT value, ({one}) FROM ({wanted.sql}) AS wanted", [repository.pk, *wanted.params])
            found.update((digest, id_) for digest, id_ in cursor.fetchall() if id_ is not None)
    return found
