"""Typed access to the tables of a TOML file, with mistakes that can be traced to their line."""

import bisect
import difflib
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

_LONGEST_VALUE_LINES = 20

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class MistakeError(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place


@dataclass(frozen=True)
class Section:
    place: Place
    values: dict[str, Any]

    def mistake(self, problem: str, key: str | None = None) -> MistakeError:
        return MistakeError(self.place if key is None else (*self.place, key), problem)

    def allow(self, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                raise self.mistake(f"unknown key {key!r}; {suggestion(key, keys)}", key)

    def text(self, key: str, *, verbatim: bool = False) -> str | None:
        value = self.values.get(key)
        if value is None:
            return None
        if not isinstance(value, str) or not value.strip():
            raise self.mistake(f"{key} must be some text in quotes", key)
        return value if verbatim else value.strip()

    def required_text(self, key: str) -> str:
        value = self.text(key)
        if value is None:
            raise self.mistake(f"this rule needs {key!r}")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise self.mistake(f"{key} must be some text in quotes, or a list of such", key)
        return tuple(item.strip() for item in items)

    def flag(self, key: str) -> bool | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            raise self.mistake(f"{key} must be true or false, without quotes", key)
        return value

    def count(self, key: str, most: int) -> int | None:
        value: int | None = self.values.get(key)
        if value is not None and (type(value) is not int or not 1 <= value <= most):
            raise self.mistake(f"{key} must be a whole number from 1 to {most}, without quotes", key)
        return value

    def amount(self, key: str) -> float | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 <= value < 1e9:
            raise self.mistake(f"{key} must be a number such as 2.5, not negative, without quotes or a unit", key)
        return float(value)

    def rules(self, key: str, keys: Collection[str]) -> list["Section"]:
        """The tables written as `[[key]]`, each holding only the given keys."""
        tables = self.values.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise self.mistake(f"start each {key} rule with double brackets, as in [[{key}]]", key)
        sections = [Section((*self.place, key, position), table) for position, table in enumerate(tables)]
        for section in sections:
            section.allow(keys)
        return sections


def suggestion(word: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(choices)}"


def line_of(place: Place, text: str) -> int:
    """The line that sets a value. tomllib keeps no positions, so this finds the shortest start of the file with it."""
    lines = text.split("\n")
    return bisect.bisect_left(range(len(lines)), True, key=lambda count: _has(_read_start(lines, count), place))


def _read_start(lines: list[str], count: int) -> dict[str, Any]:
    # A cut inside a list is closed; one inside a longer value moves back to before that value.
    for end in range(count, max(count - _LONGEST_VALUE_LINES, 0), -1):
        for closing in ("", "\n]"):
            try:
                return tomllib.loads("\n".join(lines[:end]) + closing)
            except tomllib.TOMLDecodeError:
                continue
    return {}


def _has(value: Any, place: Place) -> bool:
    try:
        for step in place:
            value = value[step]
    except LookupError:
        return False
    return True
