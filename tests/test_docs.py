"""The docs and the help, held against the code."""

import ast
import re
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from django.core.management import get_commands

from ciboard import cli
from ciboard.runtime.environment import VARIABLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = [path for package in ("ciboard", "ingest") for path in sorted((ROOT / package).rglob("*.py"))]
COMMANDS = sorted(name for name, app in get_commands().items() if app.startswith(("ciboard", "ingest")))


def variables_read(source):
    """The names given to `os.environ`, `os.getenv` or a reader of ciboard.runtime.environment."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case (
                ast.Call(func=reader, args=[ast.Constant(str(name)), *_])
                | ast.Subscript(value=reader, slice=ast.Constant(str(name)), ctx=ast.Load())
                | ast.Compare(left=ast.Constant(str(name)), comparators=[reader])
            ) if re.fullmatch(r"(os\.)?(getenv|environ(\.get)?)|env(ironment)?\.[a-z_]+", ast.unparse(reader)):
                yield name


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for groups in re.findall(r'\]\(([^)\s]+)[^)]*\)|(?:src|href|srcset)="([^"]+)"|^\[[^\]]+\]: (\S+)', text, re.M):
        link = "".join(groups)
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_variable_is_documented_with_its_default():
    rows = re.findall(r"(?m)^\| `(\w+)` \| *`?([^|`]*?)`? *\| \S[^|]+ \|$", (ROOT / "docs/settings.md").read_text())
    assert sorted(rows) == sorted(VARIABLES.items())


def test_the_host_of_logs_is_named_for_those_behind_a_firewall():
    assert "blob.core.windows.net" in (ROOT / "docs/github.md").read_text().partition("## Behind a firewall")[2]


def test_the_variables_read_are_those_declared():
    read = {name for path in SOURCES for name in variables_read(path.read_text())}
    assert read == {*VARIABLES, "REQUESTS_CA_BUNDLE"}


def test_every_way_of_reading_a_variable_is_noticed():
    source = 'os.environ["A"], os.environ.get("B"), os.getenv("C"), "D" in os.environ, env.number("E", most=1)'
    assert sorted(variables_read(source)) == list("ABCDE")


def test_the_help_lists_the_commands(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["ciboard", "--help"])
    cli.main()
    lines = re.findall(r"(?m)^  ([a-z-]+(?:, [a-z-]+)*)", capsys.readouterr().out)
    assert sorted(name for line in lines for name in line.split(", ")) == COMMANDS


def test_every_command_is_documented():
    documented = {
        name for page in PAGES for name in re.findall(r"(?:ciboard |`(?=[a-z-]+ [A-Z]))([a-z-]+)", page.read_text())
    }
    assert set(COMMANDS) - documented == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text("# It's here\n[a](a.md#its-here) [b](b.md) [c](#gone) ![d](d.png) `[e](e)`")
    assert list(broken_links(page)) == ["b.md", "#gone", "d.png"]


def test_pages_that_messages_name_exist():
    named = {page for path in SOURCES for page in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert [page for page in sorted(named) if not (ROOT / page).exists()] == []
