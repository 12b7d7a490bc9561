"""Reading a CODEOWNERS file as GitHub does: the last line whose pattern fits a path decides."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import re2

# In the order in which GitHub looks. It uses only the first that it finds, and none of 3 MB or more.
PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
MOST_BYTES = 3_000_000

_WORD = re2.compile(r"(?:\\ |[^ \t])+")
_OWNER = re2.compile(r"@[\w-]+(?:/[\w.-]+)?|[^@]+@[^@]+\.[^@]+")
_PIECE = re2.compile(r"\*\*/|/\*\*$|\*+|\\?.")
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "/.*", "?": "[^/]"}


@dataclass(frozen=True)
class Ownership:
    """`owners` is empty where the line takes the owners of an earlier one away."""

    owners: tuple[str, ...]
    pattern: str
    line_number: int


class CodeOwners:
    def __init__(self, content: bytes) -> None:
        self._rules: list[Ownership] = []
        self._compiled: dict[str, Any] = {}
        for number, line in enumerate(content.splitlines(), 1):
            text = line.decode("utf-8-sig", errors="replace")
            words = list(takewhile(lambda word: word[0] != "#", _WORD.findall(text)))
            if words and _is_valid(words[0], words[1:]):
                self._rules.append(Ownership(tuple(words[1:]), words[0], number))

    def of(self, path: str) -> Ownership | None:
        """The path is from the repository's root."""
        return next((rule for rule in reversed(self._rules) if self._fits(rule.pattern, path)), None)

    def _fits(self, pattern: str, path: str) -> bool:
        # Most lines name another folder, and a large file has too many to compile them all.
        if any(part.isalnum() and part not in path for part in pattern.split("/")):
            return False
        if pattern not in self._compiled:
            self._compiled[pattern] = re2.compile(_expression(pattern))
        return self._compiled[pattern].fullmatch(path) is not None


def _is_valid(pattern: str, owners: list[str]) -> bool:
    """GitHub skips a line that it cannot read. Negation and ranges, which .gitignore has, are such."""
    readable = not pattern.startswith("!") and "[" not in pattern.replace("\\[", "") and len(pattern) <= 4096
    return readable and all(_OWNER.fullmatch(owner) for owner in owners)


def _expression(pattern: str) -> str:
    start = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    # Unlike in .gitignore, `docs/*` stops at the folder's own files.
    end = "/.*" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.*)?"
    pieces = _PIECE.findall(pattern.strip("/"))
    middle = (_WILDCARDS.get(piece) or ("[^/]*" if piece[0] == "*" else re2.escape(piece[-1])) for piece in pieces)
    return f"{start}{''.join(middle)}{end}"
