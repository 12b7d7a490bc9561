"""Keeps a small database, archive and rules file as this version writes them, with the answers that they give.

python -m tests.releases.make
"""

import gzip
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from ciboard import __version__
from ciboard.rollups.blocks.layout import LAYOUT
from tests.support import payloads
from tests.support.github import TOKEN, GitHub
from tests.support.payloads import DAY, START, job, pull, rerun, run
from tests.support.services import Product
from tests.system.parts import Api, new_token

NAME = "acme/trainer"
TABLES = ["summary", "durations", "flakiness", "timeouts", "caches", "executions", "usage", "health"]
TABLES += ["series", "pulls", "tests"]
RULES = '[[runner]]\nlabel = "trainer"\nmodel = "H200"\ncount = 4\nhourly_price = 12.5\n'
WORKFLOW = (
    "on: push\njobs:\n  train:\n    runs-on: trainer\n    timeout-minutes: 30\n    steps:\n      - run: ./train\n"
)
# What only a person, or the passing of time, would otherwise add.
MEMBERS_AND_MAIL = """
from datetime import timedelta
from django.utils import timezone
from ciboard.access.models import User
from ciboard.digest import delivery
from ciboard.digest.models import Subscription
from ingest.models import Repository
viewer = User(email="viewer@example.com", is_limited=True)
viewer.set_password("a password for tests")
viewer.save()
viewer.repositories.set(Repository.objects.all())
Subscription.objects.update(scheduled_at=timezone.now() - timedelta(8))
delivery.enter_due_mails()
delivery.send(*delivery.ready_mail_ids())
"""
DECISIONS = """
from django.utils import timezone
from ciboard.access.models import GitHubAccount, User
from ciboard.alerts.models import Channel
from ciboard.bot.models import Action, Switches
from ciboard.findings import deciding
from ciboard.findings.fixed.reviewing import review
from ciboard.findings.models import FindingState
from ingest.github.encryption import encrypt
from ingest.models import GitHubApp, Repository
repository, viewer = Repository.objects.get(), User.objects.get(email="viewer@example.com")
review(repository)
finding, now = FindingState.objects.get(about__kind="flaky_step"), timezone.now()
deciding.assign(finding, viewer, viewer)
deciding.add_note(finding, viewer, "It runs out of memory.")
moments = dict.fromkeys(["stopped_at", "earliest_at", "latest_at", "back_at"], now)
finding.respites.create(**moments, gpu_hours=0.5, gpu_hours_margin=0.1)
Channel.objects.create(repository=repository, encrypted_address=encrypt("http://127.0.0.1:0/chat"))
GitHubApp.objects.create(host="github.example.com", github_id=1, private_key=encrypt("a key for tests"))
GitHubAccount.objects.create(host="github.example.com", github_id=2, login="viewer", user=viewer)
Switches.objects.create(repository=repository, gpu_hours_per_day=8)
Action.objects.create(repository=repository, kind="comment", pull_request=7, state="done", comment_id=3)
print(finding.key)
"""


def host_history(hosted):
    """A flake, a timeout, a near miss, a cache that hit and missed, a copied job, a pull request and a test's owner."""
    hosted.other_files = {"CODEOWNERS": "/tests/ @acme/training\n"}
    hosted.pulls = {7: pull(7, "topic")}
    proposed = run(DAY + 60, event="pull_request", head_branch="topic")
    hosted.add(proposed, job(proposed, "lint"))
    hosted.files = {payloads.WORKFLOW: WORKFLOW}
    machine = {"labels": ["trainer"], "runner_group_name": "Default", "runner_name": "box-1"}
    first, hung = run(conclusion="failure"), run(DAY, conclusion="cancelled")
    second, lint = rerun(first, 60, conclusion="success"), job(first, "lint")
    failed, passed, timed_out = (
        job(of, "train", [("Restore", "success", 1), ("Run ./train", conclusion, minutes)], **machine)
        for of, conclusion, minutes in ((first, "failure", 5), (second, "success", 27), (hung, "cancelled", 29))
    )
    hosted.add(second, lint, failed, passed, lint | {"id": lint["id"] + 1000, "run_attempt": 2})
    hosted.add(hung, timed_out)
    hosted.annotations[timed_out["id"]] = [
        payloads.annotation("The job has exceeded the maximum execution time of 30m0s")
    ]
    oom = [
        "FAILED tests/test_train.py::test_fit - RuntimeError: CUDA out of memory.",
        "##[error]Process completed with exit code 1.",
    ]
    for each, hit, ending in ((failed, "false", oom), (passed, "true", []), (timed_out, "true", [])):
        lines = ["##[group]Run ./restore", "##[endgroup]", f"Cache hit: {hit}"]
        parts = zip(each["steps"], (lines, ["##[group]Run ./train", "##[endgroup]", *ending]), strict=True)
        hosted.logs[each["id"]] = "".join(
            f"{step['started_at'][:-1]}.0000000Z {line}\n" for step, part in parts for line in part
        )


def row_counts(database):
    with closing(sqlite3.connect(database)) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {table: connection.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] for table in tables}


def main():
    target = Path(__file__).parent / __version__
    if target.exists():
        sys.exit(f"{target} exists. A release's files never change: raise the version first.")
    with tempfile.TemporaryDirectory() as folder, GitHub() as github, closing(Product(Path(folder))) as product:
        host_history(github.repository(NAME))
        product.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        product.home.mkdir()
        (product.home / "ciboard.toml").write_text(RULES)
        product.run("sync", NAME)
        product.run("login-link")
        product.run("subscribe", "team@example.com", NAME)
        product.python(MEMBERS_AND_MAIL)
        product.run("subscribe", "payer@example.com", NAME, "--monthly")
        finding = product.python(DECISIONS).strip()
        token, days = new_token(product, "--repo", NAME), f"?since={START.date()}&until={START.date() + timedelta(2)}"
        answers = Api(product.serve(), token).answers(NAME, [table + days for table in TABLES])
        product.close()

        target.mkdir()
        product.run("export", target.resolve() / "archive.gz")
        with closing(sqlite3.connect(product.home / "ciboard.sqlite3")) as connection:
            connection.execute("VACUUM INTO ?", [f"{folder}/copy"])
        (target / "ciboard.sqlite3.gz").write_bytes(gzip.compress(Path(folder, "copy").read_bytes(), mtime=0))
        shutil.copy(product.home / "ciboard.toml", target)
        expected = {"token": token, "finding": finding, "layout": LAYOUT}
        expected |= {"rows": row_counts(f"{folder}/copy"), "answers": answers}
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
