"""Makes text from a log safe to keep, and comparable."""

import re

MAX_SIGNATURE = 160
MAX_KEPT_LINE = 512  # also the longest key that GitHub's cache accepts
_KEPT_END = 128  # an error often follows a progress bar on its line

_TOKENS = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9_.-]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|(?:hf|api_org|npm)_[A-Za-z0-9]{30,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|xox[abeprs]-[\w-]{10,}|pypi-Ag[\w-]{30,}"
    r"|sk-(?:(?:proj|ant|svcacct|or)-[\w-]{20,}|[A-Za-z0-9]{32,})"
    r"|[sr]k_(?:live|test)_\w{16,}|(?:dckr_pat_|nvapi-|wandb_v1_)[\w-]{20,}"
    r"|(?<!-)eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*|(?<!\S)(?=[a-z0-9+/]{0,63}[A-Z])(?=[A-Z0-9+/]{0,63}[a-z])"
    r"(?=[A-Za-z/]{0,63}[0-9+])[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?$"  # a line of a key's body
)
# Group 1 says that a secret follows, and stays.
_LABELLED = re.compile(
    r"(://)[^\s/]{1,2000}(?=@)"
    r"|(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|\.org/t/)[\w/-]{20,}"
    r"|([?&](?:[\w-]{0,30}(?:sig|signature|token|credential|secret|password)|key|jwt|code)=)[^\s&'\"]+"
    r"|(\bauthorization['\"]?[:=] ?['\"]?(?:(?:bearer|basic|token) )?|\bbearer (?=\S{16}))[\w.~+/=-]{8,}"
    r"|((?:password|passwd|secret|[_-]token|(?:api|access|secret|private|account)[_-]?key)"
    r"['\"]?(?:=|:(?!:) ?| = )['\"]?"
    r"|\btoken=['\"]?|--(?:password|token|api-key) |\bcurl .{0,200}?(?:-u|--user) ['\"]?)(?!\*\*\*)[^\s'\",;&]{4,}",
    re.IGNORECASE,
)
_PREFIXES = re.compile(
    r"^(?:\s+|##\[\w+\]|E  +|\[rank\d+\]:|\[gw\d+\]|\[ *\d+%\]"
    r"|#\d+ \d+\.\d+ |\(\w+ pid=\d+[^)]{0,40}\)|[=_!*-]{3,} )+"
)
_VARIABLE_PARTS = tuple(
    (re.compile(pattern), mask)
    for pattern, mask in (
        (r"\b(https?://[\w.-]+)[^\s'\")>]*", r"\1"),
        (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*Z?|\b\d+:\d\d:\d\d(?:\.\d+)?", "<time>"),
        (r"(?<=^FAILED) \[[\d.]+s\]", ""),
        (r"(::\w+)\[.*?\](?= |$)", r"\1"),  # a test's parameters
        (r"(?<![\w.:/-])(?:/tmp|/var/folders|/dev/shm)/[^\s'\":]+", "<tmp>"),
        (r"(?<![\w.:/-])(?:[A-Z]:)?(?:[/\\]+[\w.@+~-]+){2,}[/\\]+(?=[\w.])", "…/"),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+\b", "<id>"),
        (r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b", "<id>"),
        (r"\b\d[\d.]* ?(?:[KMGT]i?B|bytes)\b", "<size>"),
        # Exit codes and HTTP statuses tell one cause from another, so they stay.
        (
            r"(?<![\w.])(?<!code )(?<!status )(?<!HTTP )(?<!Errno )(?![45]\d\d [A-Z][a-z]+ [A-Z])"
            r"\d+(?:[.,]\d+)*(?:e[+-]?\d+)?",
            "N",
        ),
        (r" [=_!*-]{3,}$", ""),
        (r"\s+", " "),
    )
)


def mask_secrets(text: str) -> str:
    """Replaces tokens, passwords and the credentials in URLs by `***`."""
    return _LABELLED.sub(lambda match: f"{match[match.lastindex or 0]}***", _TOKENS.sub("***", text))


def signature_of(line: str) -> str:
    """A short form of the line without its variable parts, so that like failures have equal ones."""
    text = _PREFIXES.sub("", mask_secrets(line[:2000]))
    for pattern, mask in _VARIABLE_PARTS:
        text = pattern.sub(mask, text)
    return text.strip()[:MAX_SIGNATURE]


def keepable(text: str) -> str:
    """Text fit to store. Masking comes first, since a token that is cut short no longer looks like one."""
    masked = mask_secrets(text.rstrip())
    if len(masked) <= MAX_KEPT_LINE:
        return masked
    return masked[: MAX_KEPT_LINE - _KEPT_END - 1] + "…" + masked[-_KEPT_END:]
