"""A ranking as it is stored: its entries as JSON, then all their rows, then all their hours."""

from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter

from ciboard.findings.fix_first.entries import Fix, Ranked
from ciboard.findings.ids import Topic
from ciboard.metrics.what_if.policies import Policy
from ciboard.rollups.window import JobName


@dataclass(frozen=True)
class _Entry:
    fix: Fix
    topic: Topic
    policy: Policy | None
    is_promoted: bool
    jobs: list[JobName]


_ENTRIES = TypeAdapter(list[_Entry])


def pack(found: list[Ranked]) -> tuple[str, bytes, bytes]:
    entries = [_Entry(each.with_patch(), each.topic, each.policy, each.is_promoted, each.jobs) for each in found]
    return (
        _ENTRIES.dump_json(entries).decode(),
        b"".join(each.rows.astype("<i4").tobytes() for each in found),
        b"".join(each.hours.astype("<f8").tobytes() for each in found),
    )


def unpack(text: str, all_rows: bytes, all_hours: bytes) -> list[Ranked]:
    entries = _ENTRIES.validate_json(text)
    ends = np.cumsum([each.fix.executions for each in entries], dtype=int)
    rows, hours = np.split(np.frombuffer(all_rows, "<i4"), ends), np.split(np.frombuffer(all_hours, "<f8"), ends)
    return [Ranked(**vars(each), rows=rows[at], hours=hours[at]) for at, each in enumerate(entries)]
