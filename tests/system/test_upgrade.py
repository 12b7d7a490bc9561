"""What each release stored opens, whole, under this code."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import requests

from ciboard.archive.tables import archived
from ciboard.rollups.blocks.layout import LAYOUT
from tests.releases.make import NAME, row_counts
from tests.system.parts import Api

pytestmark = pytest.mark.system

RELEASES = sorted(path.parent for path in (Path(__file__).parents[1] / "releases").glob("*/expected.json"))
READ_DECISIONS = """
from ciboard.alerts.models import Channel
from ciboard.findings.models import Note
from ingest.github.encryption import decrypt
from ingest.models import GitHubApp
note = Note.objects.get(is_decision=False)
print(note.finding.key, note.finding.owner.email, note.text)
print(decrypt(Channel.objects.get().encrypted_address), decrypt(GitHubApp.objects.get().private_key))
"""


def within(now, then):
    """`now` less the fields that later versions have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [within(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_figures_are_served_until_they_are_rebuilt(product, release):
    expected = json.loads((release / "expected.json").read_text())
    product.home.mkdir()
    (product.home / "ciboard.sqlite3").write_bytes(gzip.decompress((release / "ciboard.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(product.home / "ciboard.sqlite3")) as database, database:
        database.execute("UPDATE ingest_repository SET is_public = true")
    api = Api(url := product.serve(), expected["token"])

    answers = {table: api.get(NAME, table) for table in expected["answers"]}

    if release.name == "0.1.0":  # It showed a public repository's money to anyone.
        days = {"since": "2020-01-01"}
        assert requests.get(f"{url}/api/v1/repos/{NAME}/usage", days, timeout=60).json()["cost"] > 0
    outdated = {bool(answer.pop("coverage")["days_outdated"]) for answer in answers.values()}
    assert outdated == {expected.get("layout") != LAYOUT}
    assert (
        within(json.loads(json.dumps(answers).replace(NAME, "OWNER/REPO")), expected["answers"]) == expected["answers"]
    )


@pytest.mark.parametrize("kept_as", ["database", "archive"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_data_gives_the_same_answers(product, release, kept_as):
    expected, database = json.loads((release / "expected.json").read_text()), product.home / "ciboard.sqlite3"
    product.home.mkdir()
    shutil.copy(release / "ciboard.toml", product.home)
    if kept_as == "database":
        database.write_bytes(gzip.decompress((release / "ciboard.sqlite3.gz").read_bytes()))
    else:
        product.run("import", release / "archive.gz")

    product.run("rebuild")

    answers = (api := Api(product.serve(), expected["token"])).answers(NAME, expected["answers"])
    assert within(answers, expected["answers"]) == expected["answers"]
    rows = row_counts(database)
    assert {table for table in archived() if rows[table] < expected["rows"].get(table, 0)} == set()
    product.python(
        "from django.contrib.auth import authenticate\n"
        "from ciboard.digest.models import Mail\n"
        "assert authenticate(email='viewer@example.com', password='a password for tests')\n"
        "assert 'trainer' in Mail.objects.get(state='filed').subject"
    )
    if finding := expected.get("finding"):  # Release 0.1.0 kept no decisions.
        days = next(iter(expected["answers"])).partition("?")[2]
        assert finding in [fix["id"] for fix in api.get(NAME, f"fix-first?{days}")["items"]]
        assert product.python(READ_DECISIONS).splitlines() == [
            f"{finding} viewer@example.com It runs out of memory.",
            "http://127.0.0.1:0/chat a key for tests",
        ]
