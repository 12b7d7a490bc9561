"""Digests as a subject, HTML, text, Markdown and JSON."""

import quopri
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import css_inline
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from pydantic import TypeAdapter

from ciboard.digest.sections import Figure, Group, Section, section
from ciboard.findings.weekly import WeeklyDigest
from ciboard.runtime.server import site_url
from ciboard.text import formats
from ciboard.text.untrusted import inert, one_line

Format = Literal["html", "text", "markdown", "json"]

# Gmail clips a mail at 102 kB, and the link to unsubscribe with it. The rest is room for the frame, and for what
# relays add.
_MOST_BYTES = 90_000
_MOST_IN_FULL = 6
_MOST_IN_BRIEF = 40


class Letter(NamedTuple):
    subject: str
    text: str
    html: str


def letter(digests: Sequence[WeeklyDigest], unsubscribe_url: str = "") -> Letter:
    return Letter(subject(digests), as_text(digests, unsubscribe_url), as_html(digests, unsubscribe_url))


def inlined(template: str, context: Mapping[str, object]) -> SafeString:
    """Many mail readers drop a style sheet."""
    body, styles = render_to_string(template, context).strip(), render_to_string("digest/mail.css")
    return mark_safe(css_inline.inline_fragment(body, styles, load_remote_stylesheets=False))


def render(digest: WeeklyDigest, format_: Format) -> str:
    if format_ == "json":
        return TypeAdapter(WeeklyDigest).dump_json(digest).decode() + "\n"
    return {"html": as_html, "text": as_text, "markdown": as_markdown}[format_]([digest])


def subject(digests: Sequence[WeeklyDigest]) -> str:
    first = _by_news(digests)[0]
    others = f" (and {formats.plural(len(digests) - 1, 'more repository')})" if digests[1:] else ""
    line = one_line(f"{one_line(first.repository.partition('/')[2], 40)}: {first.headline}{others}", None)
    return line.replace("=?", "= ?")  # which a mail reader would decode, line breaks and all


def as_html(digests: Sequence[WeeklyDigest], unsubscribe_url: str = "") -> str:
    context = {"subject": subject(digests), "body": html_body(digests, unsubscribe_url)}
    return render_to_string("digest/mail.html", context)


def html_body(digests: Sequence[WeeklyDigest], unsubscribe_url: str = "") -> SafeString:
    """With its styles inlined. Repositories that do not fit get a line each, and the last of those only a count."""
    sections = _sections(digests)
    in_full, in_brief = min(len(sections), _MOST_IN_FULL), _MOST_IN_BRIEF
    while True:
        context = _shares(sections, in_full, in_brief) | {"site": site_url(), "unsubscribe_url": unsubscribe_url}
        body = inlined("digest/body.html", context)
        if len(quopri.encodestring(body.encode())) <= _MOST_BYTES or not (in_full or in_brief):
            return body
        if in_full > 1 or not in_brief:
            in_full -= 1
        else:
            in_brief //= 2


def as_text(digests: Sequence[WeeklyDigest], unsubscribe_url: str = "") -> str:
    sections = _sections(digests)
    lines = [line for each in sections[:_MOST_IN_FULL] for line in _lines(each, _Text)]
    lines += [f"{each.repository}: {each.headline}" for each in sections[_MOST_IN_FULL:]]
    if unsubscribe_url:
        lines += ["", f"Unsubscribe: {unsubscribe_url}"]
    return "\n".join(lines).strip() + "\n"


def as_markdown(digests: Sequence[WeeklyDigest]) -> str:
    return "\n".join(line for each in _sections(digests) for line in _lines(each, _Markdown)).strip() + "\n"


def _by_news(digests: Sequence[WeeklyDigest]) -> list[WeeklyDigest]:
    def rank(digest: WeeklyDigest) -> tuple[bool, bool, int, float]:
        new = sum(each.status == "new" for each in digest.findings)
        return not digest.warning, digest.quiet, -new, -digest.summary.gpu_hours

    return sorted(digests, key=rank)


def _sections(digests: Sequence[WeeklyDigest]) -> list[Section]:
    return [section(digest) for digest in _by_news(digests)]


def _shares(sections: list[Section], in_full: int, in_brief: int) -> dict[str, object]:
    rest = sections[in_full:]
    return {"sections": sections[:in_full], "others": rest[:in_brief], "unnamed": len(rest[in_brief:])}


class _Text:
    plain: Callable[[str], str] = str

    @staticmethod
    def heading(text: str, level: int) -> str:
        return f"{text}\n{'=-'[level - 1] * min(len(text), 72)}"

    @staticmethod
    def linked(text: str, url: str) -> str:
        return f"{text}\n   {url}"


class _Markdown(_Text):
    plain = staticmethod(inert)

    @staticmethod
    def heading(text: str, level: int) -> str:
        return f"{'#' * (level + 1)} {inert(text)}"

    @staticmethod
    def linked(text: str, url: str) -> str:
        return f"{inert(text)} [Details]({url})"


def _lines(part: Section, style: type[_Text]) -> Iterator[str]:
    yield from (style.heading(f"{part.repository}: {part.headline}", 1), "")
    if part.warning:
        yield from (style.plain(part.warning), "")
    yield from (style.linked(f"{part.period}. {part.scale}".strip(), part.url), "")
    yield from _groups(part.new, style)
    if part.actions:
        yield from (style.heading("Fix first", 2), "")
        for number, each in enumerate(part.actions, 1):
            title = f"{each.title.rstrip('.')} ({each.gain})" if each.gain else each.title.rstrip(".")
            yield f"{number}. {style.linked(f'{title}. {each.action} {each.evidence}'.strip(), each.url)}"
        yield ""
    yield from _figures(part.figures_title, part.figures, style)
    yield from _figures("Median duration of the largest jobs", part.jobs, style)
    yield from _groups(part.older, style)
    yield from (style.plain(part.coverage), "")


def _groups(groups: list[Group], style: type[_Text]) -> Iterator[str]:
    for group in groups:
        yield from (style.heading(group.title, 2), "")
        yield from (f"- {style.linked(line.text, line.url)}" for line in group.lines)
        yield from (f"- {style.linked(f'And {group.more:,} more.', group.url)}", "") if group.more else ("",)


def _figures(title: str, figures: list[Figure], style: type[_Text]) -> Iterator[str]:
    if figures:
        yield from (style.heading(title, 2), "")
        for each in figures:
            before = f" (was {each.before}{f'; {each.trend}' if each.trend else ''})" if each.before else ""
            yield f"- {style.plain(f'{each.label}: {each.value}{before}')}"
        yield ""
