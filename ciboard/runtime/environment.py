"""Every environment variable that ciboard reads, and the readers that check them."""

import os
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

# Name -> default. docs/settings.md explains each, and a test keeps the two in step.
VARIABLES = {
    "CIBOARD_HOME": "",
    "CIBOARD_RULES": "",
    "CIBOARD_URL": "",
    "CIBOARD_ALLOWED_HOSTS": "",
    "CIBOARD_TRUSTED_PROXY": "",
    "CIBOARD_SECRET_KEY": "",
    "CIBOARD_LOG_LEVEL": "warning",
    "CIBOARD_REQUESTS_PER_MINUTE": "860",
    "CIBOARD_QUOTA_RESERVE_PERCENT": "10",
    "CIBOARD_API_REQUESTS_PER_MINUTE": "3000",
    "CIBOARD_MEMORY_MB": "512",
    "CIBOARD_EMAIL_FROM": "ciboard <ciboard@localhost>",
    "CIBOARD_ALERT_WEBHOOK_URL": "",
    "CIBOARD_TOKEN": "",
    "DATABASE_URL": "",
    "REDIS_URL": "",
    "EMAIL_URL": "",
    "GITHUB_API_URL": "https://api.github.com",
    "GITHUB_TOKEN": "",
    "GITHUB_APP_ID": "",
    "GITHUB_APP_PRIVATE_KEY": "",
    "GITHUB_APP_INSTALLATION_ID": "",
    "GITHUB_WEBHOOK_SECRET": "",
    "GITHUB_CLIENT_ID": "",
    "GITHUB_CLIENT_SECRET": "",
}


class SettingError(Exception):
    """A variable is wrong. The message names it and the remedy, and never repeats a value that may be secret."""


def text(name: str) -> str:
    """The variable's value, else the content of the file that NAME_FILE names, else its default."""
    default = VARIABLES[name]
    if value := os.environ.get(name, "").strip():
        return value
    if path := os.environ.get(f"{name}_FILE"):
        try:
            return Path(path).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise SettingError(f"{name}_FILE names a file that cannot be read as text: {error}") from None
    return default


def number(name: str, most: int = 10**9) -> int:
    value = text(name)
    if not (value.isascii() and value.isdecimal() and int(value) <= most):
        raise SettingError(f"{name} must be a whole number from 0 to {most:,}, not {value!r}.")
    return int(value)


def choice(name: str, *choices: str) -> str:
    value = text(name).lower()
    if value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")
    return value


def address(name: str, *schemes: str) -> SplitResult | None:
    value = text(name)
    if not value:
        return None
    try:
        parts = urlsplit(value)
        _ = parts.port
    except ValueError:
        raise SettingError(f"{name} is not a valid URL. Percent-encode any @ : / # or ? in a password.") from None
    if parts.scheme not in schemes:
        raise SettingError(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return parts


def url(name: str, *schemes: str) -> str:
    """The URL as it was typed, once it has passed `address`; empty when unset."""
    return text(name) if address(name, *schemes) else ""
