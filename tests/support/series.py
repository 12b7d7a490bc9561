"""Histories of one job over many runs, in few words."""

from ingest.store import store
from tests.support import payloads

GPU = {"labels": ["self-hosted", "a100", "2-gpu"], "runner_name": "gpu-1", "runner_group_name": "Default"}


def store_series(repository, steps, name="test", at=0, every=240, run=None, **fields):
    """A run on two GPUs for each entry, which is a job's steps or one passing step's minutes."""
    runs = [payloads.run(at + every * index, **(run(index) if run else {})) for index in range(len(steps))]
    jobs = [
        payloads.job(each, name, entry if isinstance(entry, list) else [("Test", "success", entry)], **GPU | fields)
        for each, entry in zip(runs, steps, strict=True)
    ]
    store(repository, runs, jobs)
    return jobs


def wobble(minutes, count):
    """Durations whose median is `minutes`, give or take a quarter of one."""
    return [minutes + (0, 0.25, -0.25, 0)[index % 4] for index in range(count)]


def pull_request(index):
    return {"event": "pull_request", "head_branch": f"topic-{index}"}


def restored(result):
    """The lines that actions/cache prints for a hit, a partial hit or a miss."""
    outcome = {
        "hit": "Cache restored from key: deps-new",
        "partial": "Cache restored from key: deps-old",
        "miss": "Cache not found for input keys: deps-new, deps-",
    }
    header = "##[group]Run actions/cache@v4", "with:", "  key: deps-new", "  restore-keys: deps-", "##[endgroup]"
    return *header, outcome[result]
