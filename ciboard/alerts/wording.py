"""One short chat message for any number of alerts."""

from collections import defaultdict

from ciboard.alerts.models import Alert
from ciboard.runtime.server import site_url
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.text.paths import page_path
from ciboard.text.untrusted import inert, one_line
from ingest.models import Repository

# Discord's Slack-compatible hook takes 2,000 characters, the least of any.
_LONGEST = 1900
_LONGEST_PATH = 300
_MOST_NAMES = 3
# For several at once, for one that has recovered, for several that have, and the page that lists them.
_WORDS = {
    "stalled_sync": ("", "The sync is running again.", "", "data"),
    "red_job": (
        "{count} jobs are red on {branch}: {names}.",
        "{names} is green again on {branch}.",
        "{count} jobs are green again on {branch}: {names}.",
        "commits",
    ),
    "widespread_failure": (
        "{count} jobs are failing on one change after another: {names}.",
        "{names} has passed again.",
        "{count} jobs have passed again: {names}.",
        "overview",
    ),
    "sick_runner": (
        "{count} runners fail far more often than the others: {names}.",
        "Runner {names} is passing again.",
        "{count} runners are passing again: {names}.",
        "pools",
    ),
    "backed_up_pool": (
        "{count} pools are backed up: {names}.",
        "Pool {names} has caught up.",
        "{count} pools have caught up: {names}.",
        "pools",
    ),
}


def message(alerts: list[Alert]) -> str:
    """One that has been announced is told as recovered. Trouble comes first."""
    groups: dict[tuple[bool, int, int], list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[bool(alert.announced_at), list(_WORDS).index(alert.kind), alert.repository_id].append(alert)
    paragraphs = [_paragraph(groups[key]) for key in sorted(groups)]
    shown = paragraphs[:1]
    for paragraph in paragraphs[1:]:
        if len("\n".join([*shown, paragraph, site_url()])) > _LONGEST:
            shown.append(f"And {formats.plural(len(paragraphs) - len(shown), 'more change')}: {site_url()}")
            break
        shown.append(paragraph)
    return "\n".join(shown)


def trial_message(repository: Repository) -> str:
    said = inert(f"{one_line(repository.full_name, None)}: This is a test. Its alerts will come here.")
    return f"✅ {said}\n{site_url()}{page_path(repository.full_name, 'alerts')}"


def _paragraph(alerts: list[Alert]) -> str:
    first, repository = alerts[0], alerts[0].repository
    several, recovered, several_recovered, page = _WORDS[first.kind]
    every = sorted(each.name for each in alerts)
    names = ", ".join(shorten(name, every, 60) for name in every[:_MOST_NAMES])
    if len(alerts) > _MOST_NAMES:
        names += f" and {len(alerts) - _MOST_NAMES:,} more"
    facts = {"count": formats.count(len(alerts)), "names": names, "branch": one_line(repository.default_branch)}
    if first.announced_at:
        sentence = (several_recovered if alerts[1:] else recovered).format(**facts)
        return f"✅ {inert(f'{repository.full_name}: {sentence}')}"
    sentence = several.format(**facts) if alerts[1:] else first.sentence
    path = page_path(repository.full_name, page) if alerts[1:] or len(first.page) > _LONGEST_PATH else first.page
    return f"🔴 {inert(f'{repository.full_name}: {sentence}')}\n{site_url()}{path}"
