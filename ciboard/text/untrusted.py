"""Keeping text from GitHub harmless where nothing escapes it for us: subjects, terminals and chats."""

import re

NO_WIDTH_SPACE = "\u200b"
# Controls, stray halves of characters, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]+")
# Chats do not agree on an escape (Slack has no backslash), so their markup gives way to look-alikes.
_LOOK_ALIKES = str.maketrans("<>[]*~`|\\", "‹›［］∗∼ˋ∣⧵")
_LOOSE_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
# Inside a mention, an entity, an issue's number, an emoji's name, a URL or a domain; and before a list's marker.
_JOINTS = re.compile(
    r"(?<=[@&#])(?=\S)|(?<=:)(?=[^\s\d])|(?<=\S\.)(?=[^\W\d])|(?<=\d\.\d)(?=\d*\.\d)|^(?=[-+=#]|\d+[.)])"
)


def one_line(text: str, most: int | None = 80) -> str:
    """A longer one loses its middle. For names that are shown together, see `ciboard.text.names`."""
    text = _UNPRINTABLE.sub(" ", text).strip()
    return text if most is None or len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def inert(line: str) -> str:
    """Reads the same, but is no markup, link or mention in Markdown or in Slack's dialect. Takes a `one_line`."""
    return _JOINTS.sub(NO_WIDTH_SPACE, _LOOSE_UNDERSCORE.sub("＿", line.translate(_LOOK_ALIKES)))
