"""Evaluates `${{ }}`. What depends on something that only the run knew comes out as unknown."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ingest.workflows.functions import call, known
from ingest.workflows.syntax import Node, parse_expression, parse_template
from ingest.workflows.values import (
    UNKNOWN,
    Partial,
    Unknown,
    Value,
    concatenate,
    equal,
    member,
    to_number,
    to_text,
    truth,
)

Scope = Mapping[str, Value]
"""Contexts by lower-case name. One that is left out is unknown."""

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Filtered(list[Value]):
    """The result of `.*`: a further index applies to each item."""


def evaluate(source: str, scope: Scope) -> Value:
    return _value(parse_expression(source), scope)


def resolve(value: Value, scope: Scope) -> Value:
    """A part of a workflow file with every expression in it evaluated."""
    if isinstance(value, list):
        return [resolve(item, scope) for item in value]
    if isinstance(value, dict):
        return {key: resolve(item, scope) for key, item in value.items()}
    if not isinstance(value, str) or "${{" not in value:
        return value
    nodes = parse_template(value.strip())
    if len(nodes) == 3 and nodes[0].value == nodes[2].value == "":
        return _value(nodes[1], scope)  # A lone expression keeps its type.
    return concatenate(_value(node, scope) for node in nodes)


def holds(condition: Value, scope: Scope) -> bool | None:
    """Whether an `if:` is true, with or without `${{ }}` round it; None if it cannot be told."""
    if condition is None:
        return True
    if isinstance(condition, str) and "${{" not in condition:
        return truth(evaluate(condition, scope))
    return truth(resolve(condition, scope))


def _value(node: Node, scope: Scope) -> Value:
    if node.kind == "literal":
        return node.value
    if node.kind == "context":
        return scope.get(str(node.value), UNKNOWN)
    if node.kind in ("&&", "||"):
        return _logical(node, scope)
    operands = [_value(child, scope) for child in node.children]
    if node.kind == "call":
        return call(str(node.value), operands)
    if node.kind == "index":
        return _index(*operands)
    if node.kind == "filter":
        return _filter(operands[0])
    if node.kind == "!":
        return _negated(truth(operands[0]))
    return _compare(node.kind, *operands)


def _negated(answer: bool | None) -> Value:
    return UNKNOWN if answer is None else not answer


def _logical(node: Node, scope: Scope) -> Value:
    """Both operators give the first operand that decides the matter, or else the last."""
    deciding = node.kind == "||"
    in_doubt = False
    for child in node.children:
        value = _value(child, scope)
        if truth(value) is deciding:
            return Unknown(truthy=deciding) if in_doubt else value
        in_doubt = in_doubt or (truth(value) is None and child is not node.children[-1])
    return UNKNOWN if in_doubt else value


def _compare(kind: str, left: Value, right: Value) -> Value:
    if kind in ("==", "!="):
        return known(equal(left, right)) if kind == "==" else _negated(equal(left, right))
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return UNKNOWN
    if isinstance(left, str) and isinstance(right, str):
        return _ORDERINGS[kind](left.upper(), right.upper())
    return (left is right and kind in ("<=", ">=")) or _ORDERINGS[kind](to_number(left), to_number(right))


def _index(target: Value, key: Value) -> Value:
    name = to_text(key)
    if isinstance(target, Unknown) or isinstance(name, Unknown):
        return UNKNOWN
    if isinstance(target, _Filtered):
        found = [_index(item, key) for item in target]
        if any(isinstance(item, Unknown) for item in found):
            return UNKNOWN
        return _Filtered(item for item in found if item is not None)
    if isinstance(target, dict):
        return member(target, name)
    if isinstance(target, list) and 0 <= (position := to_number(key)) < len(target):
        return target[int(position)]
    return None


def _filter(target: Value) -> Value:
    items = _Filtered()
    for source in target if isinstance(target, _Filtered) else [target]:
        if isinstance(source, Unknown | Partial):
            return UNKNOWN
        if isinstance(source, list | dict):
            items.extend(source.values() if isinstance(source, dict) else source)
    return items
