import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.workflows.expressions import evaluate, holds, resolve
from ingest.workflows.values import Unknown, could_be, display, to_text, truth

SCOPE = {
    "matrix": {
        "os": "Linux",
        "gpus": 2.0,
        "zero": 0.0,
        "cuda-version": "12.4",
        "tags": ["fast", 1.0],
        "cards": [{"name": "t4"}, {"name": "L4"}, {}],
    }
}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("matrix.OS == 'linux'", True),
        ("matrix['cuda-version'] >= 12", True),
        ("matrix.cuda-version", "12.4"),
        ("matrix.gpus == '2' && 90 || 30", 90),
        ("matrix.zero && 90 || 30", 30),
        ("matrix.missing.deeper || 'fallback'", "fallback"),
        ("null == 0 && '' == false", True),
        ("'abc' == 0", False),
        ("!matrix.zero == true", True),
        ("true || false && false", True),
        ("1 < 2 == true", True),
        ("'it''s'", "it's"),
        ("0xff", 255),
        ("matrix.tags[0]", "fast"),
        ("matrix.tags[5]", None),
        ("contains(matrix.tags, '1')", True),
        ("contains(matrix.cards.*.name, 'l4')", True),
        ("join(matrix.cards.*.name, '+')", "t4+L4"),
        ("join(matrix.tags, matrix.tags)", "fast,1"),
        ("startsWith(matrix.os, 'LIN') && !endsWith(matrix.os, 'y')", True),
        ("format('{{{0}}} x{1}', matrix.os, matrix.gpus)", "{Linux} x2"),
        ("fromJSON('{\"a\": [1, 45]}').a[1]", 45),
        ("fromJSON('{include: [{on: ''gpu'', n: 2},]}').include", [{"on": "gpu", "n": 2}]),
        ("fromJSON(toJSON(matrix.tags))", ["fast", 1]),
        ("case(matrix.gpus == 1, 10, matrix.gpus == 2, 20, 30)", 20),
        ("vars.ANY && false || 20", 20),
        ("false && vars.ANY", False),
        ("startsWith(format('gpu-{0}', vars.ANY), 'gpu')", True),
        ("format('gpu-{0}', vars.ANY) == 'cpu'", False),
        (" || ".join(["false"] * 200) + " || 7", 7),
    ],
)
def test_it_evaluates_as_github_does(source, expected):
    assert evaluate(source, SCOPE) == expected


@pytest.mark.parametrize(
    "source",
    [
        "vars.LIMIT || 60",
        "needs.plan.outputs.big == 'true' && 90 || 30",
        "fromJSON(needs.plan.outputs.matrix).limit",
        "case(vars.ANY, 1, 2)",
        "contains(format('a{0}', vars.ANY), 'b')",
        "hashFiles('uv.lock')",
        "fromJSON('{')",
        "fromJSON('{limit:5}').limit",
        "format('{1}', 'a')",
        "1 +",
        "(" * 5000 + "1" + ")" * 5000,
        "!" * 5000 + "true",
        "fromJSON('" + "[" * 5000 + "]" * 5000 + "')",
    ],
    ids=lambda source: source[:40],
)
def test_it_says_unknown_rather_than_guess(source):
    assert isinstance(evaluate(source, SCOPE), Unknown)


def test_a_lone_expression_keeps_its_type_and_text_keeps_its_known_parts():
    assert resolve("${{ matrix.gpus }}\n", SCOPE) == 2
    assert resolve("${{ '}}' }} on ${{ matrix.gpus }}", SCOPE) == "}} on 2"
    assert display(resolve("${{ matrix.os }}-${{ vars.ARCH }}-gpu", SCOPE)) == "Linux-…-gpu"


def test_a_condition_needs_no_braces():
    assert holds("matrix.gpus > 1", SCOPE) is True
    assert holds("${{ failure() }}", SCOPE) is False
    assert holds("steps.probe.outputs.found", SCOPE) is None


SCALARS = st.sampled_from([None, True, False, 0.0, 1.0, 2.5, "", "a", "A", "ab", "1", "true"])
FORMS = ["({} && {})", "({} || {})", "({} == {})", "({} != {})", "({} < {})", "(!{} || {})", "contains({}, {})"]
FORMS += ["startsWith({}, {})", "endsWith({}, {})", "format('a{{0}}-{{1}}', {}, {})", "case(!{}, 'a', {})"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "y", "null", "true", "false", "0", "1", "''", "'a'", "'ab'", "'aa-1'"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=8,
)


@settings(max_examples=600)
@given(EXPRESSIONS, SCALARS, SCALARS)
def test_what_it_says_without_a_value_holds_for_every_value(source, x, y):
    partial, actual = evaluate(source, {"y": y}), evaluate(source, {"x": x, "y": y})
    assert not isinstance(actual, Unknown)
    if isinstance(partial, Unknown):
        assert partial.truthy in (None, truth(actual))
        assert could_be(partial, to_text(actual))
    else:
        assert (type(partial), partial) == (type(actual), actual)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"()[].*,!'<é9", "&&", "==", "matrix", "tags", "join(", "1e999", "${{", "}}"])))
def test_no_text_can_break_it(tokens):
    assert display(resolve("before ${{ " + "".join(tokens) + " }}", SCOPE)).startswith("before ")
