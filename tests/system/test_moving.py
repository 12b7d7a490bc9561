"""From SQLite to Postgres and back."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from ciboard.api.routes import ROUTES
from tests.system.parts import Api, new_token

pytestmark = pytest.mark.system

MANAGE = Path(__file__).parents[2] / "manage.py"
# These depend on the time of asking, or need a parameter.
LEFT_OUT = {"waiting-jobs", "stuck-jobs", "silent-schedules", "pools", "durations/legs"}
TABLES = [
    "executions?limit=1000",
    *(
        route.path
        for routes in ROUTES.values()
        for route in routes
        if route.path not in LEFT_OUT and "{" not in route.path
    ),
]
DEMO = """
from datetime import UTC, datetime, timedelta
from ciboard.demo.history import generate
from ciboard.demo.load import load_demo
print(load_demo(generate(datetime.now(UTC) - timedelta(days=2), days=14)))
"""


def content(archive):
    """Without the header and the trailer, which depend on when it was written."""
    return [json.loads(line) for line in gzip.decompress(archive.read_bytes()).splitlines()[1:-1]]


def test_answers_and_a_token_survive_both_moves(product, postgres, tmp_path):
    on_postgres, back_again = {"DATABASE_URL": postgres.url}, {"CIBOARD_HOME": str(tmp_path / "second")}
    product.run("migrate")
    name, token = product.python(DEMO).strip(), new_token(product)
    before = Api(product.serve(), token).answers(name, TABLES)
    assert before["summary"]["executions"] > 1000

    product.run("export", "first.gz")
    product.run("import", "first.gz", **on_postgres)
    assert Api(product.serve(**on_postgres), token).answers(name, TABLES) == before

    command = [sys.executable, MANAGE]
    with subprocess.Popen([*command, "export", "-"], env=product.env | on_postgres, stdout=subprocess.PIPE) as export:
        subprocess.run([*command, "import", "-"], env=product.env | back_again, stdin=export.stdout, check=True)
    assert export.returncode == 0
    product.run("export", "last.gz", **back_again)
    assert Api(product.serve(**back_again), token).answers(name, TABLES) == before
    assert content(tmp_path / "last.gz") == content(tmp_path / "first.gz")

    # The sequences have moved past the imported ids.
    product.run("token", "create", "another", **on_postgres)
