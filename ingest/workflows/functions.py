"""The functions that expressions can call."""

import json
import re
from collections.abc import Callable

from ingest.workflows.document import DocumentError, load_document
from ingest.workflows.values import (
    UNKNOWN,
    Partial,
    Unknown,
    Value,
    any_true,
    concatenate,
    equal,
    joined,
    pieces_of,
    to_text,
    truth,
)

_DEEPEST_JSON = 50
_PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{[0-9]{1,3}\}|[{}])")
# Steps are read as they run in a job that passes.
_STATUS: dict[str, Value] = {"always": True, "success": True, "failure": False, "cancelled": False}


def call(name: str, arguments: list[Value]) -> Value:
    """A function's result: unknown for one that needs the runner, such as hashFiles, or that is called wrongly."""
    match name, arguments:
        case "contains", [list() as items, item]:
            return known(any_true(equal(each, item) for each in items))
        case "contains" | "startswith" | "endswith", [text, part]:
            return known(_has_part(name, text, part))
        case "format", [template, *values]:
            return _format(to_text(template), values)
        case "join", [items]:
            return call(name, [items, ","])
        case "join", [list() as items, separator]:
            return joined(items, "," if isinstance(separator, list | dict) else separator)
        case "join", [item, _]:
            return "" if isinstance(item, dict) else to_text(item)
        case "fromjson", [text]:
            return _from_json(to_text(text))
        case "tojson", [value]:
            return _to_json(value)
        case "case", [default]:
            return default
        case "case", [_, _, _, *_] if len(arguments) % 2:
            for condition, value in zip(arguments[::2], arguments[1::2], strict=False):
                if truth(condition) is not False:
                    return value if truth(condition) else UNKNOWN
            return arguments[-1]
    return _STATUS.get(name, UNKNOWN)


def known(answer: bool | None) -> Value:
    return UNKNOWN if answer is None else answer


def _has_part(name: str, text: Value, part: Value) -> bool | None:
    if isinstance(text, list | dict) or isinstance(part, list | dict):
        return False
    wanted = to_text(part)
    if isinstance(wanted, Unknown):
        return None
    wanted = wanted.upper()
    pieces = [piece.upper() for piece in pieces_of(text)]
    if isinstance(text, Unknown) and not any(pieces):
        return None  # It may be an array, or an object.
    if name == "contains":
        return any(wanted in piece for piece in pieces) or (False if len(pieces) == 1 else None)
    has: Callable[[str, str], bool] = str.startswith if name == "startswith" else str.endswith
    edge = pieces[0] if name == "startswith" else pieces[-1]
    return has(edge, wanted) or (None if len(pieces) > 1 and has(wanted, edge) else False)


def _format(template: str | Unknown, values: list[Value]) -> Value:
    if isinstance(template, Unknown):
        return UNKNOWN
    parts: list[Value] = []
    for position, part in enumerate(_PLACEHOLDER.split(template)):
        if position % 2 == 0:
            parts.append(part)
        elif part in ("{{", "}}"):
            parts.append(part[0])
        elif len(part) > 1 and int(part[1:-1]) < len(values):
            parts.append(values[int(part[1:-1])])
        else:
            return UNKNOWN
    return concatenate(parts)


def _from_json(text: str | Unknown) -> Value:
    if isinstance(text, Unknown):
        return UNKNOWN
    try:
        value = _read_json(text.strip())
        _plain(value, 0)
    except (ValueError, RecursionError, DocumentError):
        return UNKNOWN
    return value


def _read_json(text: str) -> Value:
    try:
        value: Value = json.loads(text, parse_int=float)
    except ValueError:
        # GitHub allows bare keys, single quotes and trailing commas. So does YAML, given a space after each colon.
        if not text.startswith(("{", "[")) or re.search(r"[{,]\s*+\w++:\S", text):
            raise
        return load_document(text)
    return value


def _to_json(value: Value) -> Value:
    try:
        return concatenate([json.dumps(_plain(value, 0), indent=2, ensure_ascii=False)])
    except ValueError:
        return UNKNOWN


def _plain(value: Value, depth: int) -> object:
    """The value as JSON's types. Raises ValueError if it is partly unknown or too deep to walk safely."""
    if isinstance(value, Unknown | Partial) or depth > _DEEPEST_JSON:
        raise ValueError
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
