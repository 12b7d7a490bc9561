"""Whose a test is, by the default branch's CODEOWNERS."""

from collections.abc import Iterable
from dataclasses import dataclass

from ingest.models import CodeOwnersFile, Repository
from ingest.workflows.code_owners import CodeOwners


@dataclass(frozen=True)
class Owners:
    """`names` is empty where the test has no owner. `rule` is the line that decided, as `PATH:NUMBER PATTERN`."""

    names: list[str]
    rule: str | None


def owners_of(repository: Repository, tests: Iterable[str]) -> dict[str, Owners | None]:
    """None while CODEOWNERS has not been read. A test's id is taken to begin with its path from the root."""
    stored = CodeOwnersFile.objects.filter(repository=repository).first()
    if stored is None:
        return dict.fromkeys(tests)
    file, paths = CodeOwners(bytes(stored.content)), {test: test.partition("::")[0] for test in tests}
    rules = {path: file.of(path.removeprefix("./")) for path in set(paths.values())}
    return {
        test: Owners(list(rule.owners), f"{stored.path}:{rule.line_number} {rule.pattern}")
        if (rule := rules[path])
        else Owners([], None)
        for test, path in paths.items()
    }
