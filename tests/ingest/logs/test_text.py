"""Masking, signatures and the check of users' patterns."""

import pytest

from ingest.logs import mask_secrets, pattern_error, signature_of


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("using ghp_" + "a1" * 18, "using ***"),
        ("using hf_" + "Ab" * 17, "using ***"),
        ("https://bot:p@ss@git.example/a", "https://***@git.example/a"),
        ("https://blob.example/a?v=1&sig=abc%2F&b=2", "https://blob.example/a?v=1&sig=***&b=2"),
        ("Authorization: Bearer abcdefgh.123", "Authorization: Bearer ***"),
        ("WANDB_API_KEY=0123abcd run", "WANDB_API_KEY=*** run"),
        ("t.py::Test_password::test_reset", "t.py::Test_password::test_reset"),
        ("pip-" + "0f" * 32, "pip-" + "0f" * 32),
    ],
)
def test_masking(text, masked):
    assert mask_secrets(text) == masked


def test_signatures_drop_what_varies_and_keep_what_tells():
    line = "[rank3]: RuntimeError: shard 7 of /tmp/tmpx1/data is 12.5 MiB short"
    assert signature_of(line) == "RuntimeError: shard N of <tmp> is <size> short"
    assert signature_of("FAILED [0.3s] t.py::test_a[4-cuda] - lost 0x7f3a") == "FAILED t.py::test_a - lost <id>"
    assert signature_of("exit code 137") != signature_of("exit code 1")


def test_pattern_errors():
    assert pattern_error(r"(?i)^hit [^ ]+$") is None
    assert "look-around" in pattern_error("(?<=a)b")
    assert "empty" in pattern_error("a*")
