"""How numbers read to people, alike on pages and in the digest. None reads "not measured"."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from functools import wraps
from typing import Concatenate, ParamSpec

NOT_MEASURED = "not measured"
_CURRENCY_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
_CLASSES = {
    None: "log not read",
    "gpu_oom": "GPU out of memory",
    "nccl": "NCCL",
    "gpu_hardware": "GPU hardware",
    "host_oom": "host out of memory",
    "docker": "Docker",
}
_Rest = ParamSpec("_Rest")


def _measured(write: Callable[Concatenate[float, _Rest], str]) -> Callable[Concatenate[float | None, _Rest], str]:
    """Lets `write` deal only with finite numbers from zero up."""

    @wraps(write)
    def checked(value: float | None, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> str:
        if value is None or not math.isfinite(value):
            return NOT_MEASURED
        return ("−" if value < 0 else "") + write(abs(value), *args, **kwargs)

    return checked


def _tenths(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


@_measured
def duration(seconds: float) -> str:
    """The two largest units: "45 s", "3 min 20 s", "1 h 12 min", "2 d 3 h"."""
    if 0 < seconds < 1:
        return "<1 s"
    if round(seconds) < 60:
        return f"{round(seconds)} s"
    if round(seconds) < 3600:
        return _two_units(round(seconds), 60, "min", "s")
    if round(seconds / 60) < 48 * 60:
        return _two_units(round(seconds / 60), 60, "h", "min")
    return _two_units(round(seconds / 3600), 24, "d", "h")


def _two_units(amount: int, ratio: int, large: str, small: str) -> str:
    whole, rest = divmod(amount, ratio)
    return f"{whole:,} {large} {rest} {small}" if rest else f"{whole:,} {large}"


@_measured
def hours(amount: float) -> str:
    """A total such as GPU-hours: "<0.1 h", "12.5 h", "1,204 h"."""
    if 0 < amount < 0.1:
        return "<0.1 h"
    amount = round(amount, 4)  # as the API's figures are, or one total could read differently on two pages
    return f"{_tenths(amount) if amount < 100 else count(amount)} h"


@_measured
def percent(share: float) -> str:
    """From a share of 1: "4.2%", "71%". Only nothing reads "0%", and only the whole "100%"."""
    value = share * 100
    if 0 < value < 0.1:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    if 1 < share < 1.001:
        return ">100%"
    return f"{_tenths(value) if value < 10 or 99 < value < 101 else count(value)}%"


def rate(hits: int | None, total: int | None) -> str:
    """A rate with its count: "4.2% (7 of 166)"."""
    if hits is None or not total:
        return NOT_MEASURED
    return f"{percent(hits / total)} ({count(hits)} of {count(total)})"


@_measured
def count(number: float) -> str:
    return "<1" if 0 < number < 1 else f"{round(number):,}"


@_measured
def size(number_of_bytes: float) -> str:
    """In powers of 1,000: "512 B", "1.5 GB"."""
    units = ["B", "kB", "MB", "GB", "TB", "PB"]
    value = number_of_bytes
    while value >= 999.5 and len(units) > 1:
        value /= 1000
        del units[0]
    return f"{_tenths(value) if value < 100 else count(value)} {units[0]}"


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b}"


def ago(moment: datetime | None, now: datetime | None = None) -> str:
    """In whole units: "just now", "5 min ago", "3 days ago", "in 2 h"."""
    if moment is None:
        return NOT_MEASURED
    passed = ((now or datetime.now(UTC)) - moment).total_seconds()
    minutes = int(abs(passed) // 60)
    if minutes == 0:
        return "just now"
    span = f"{minutes} min" if minutes < 60 else f"{minutes // 60} h" if minutes < 2880 else f"{minutes // 1440:,} days"
    return f"{span} ago" if passed > 0 else f"in {span}"


@_measured
def money(amount: float, currency: str = "USD") -> str:
    """Cents only below 100: "$12.50", "€1,204", "80.00 CHF"."""
    if 0 < amount < 0.01:
        return f"<{money(0.01, currency)}"
    digits = f"{amount:.2f}" if amount < 99.995 else count(amount)
    sign = _CURRENCY_SIGNS.get(currency.upper())
    return f"{sign}{digits}" if sign else f"{digits} {currency}".rstrip()


@_measured
def plural(number: float, word: str) -> str:
    """The count and its noun: "1 job", "3 near misses", "2 retries". For regular nouns only."""
    if count(number) in ("1", "<1"):
        ending = word
    elif word.endswith(("s", "x", "sh", "ch")):
        ending = f"{word}es"
    elif word.endswith("y") and word[-2:-1] not in "aeiou":
        ending = f"{word[:-1]}ies"
    else:
        ending = f"{word}s"
    return f"{count(number)} {ending}"


def first_of(shown: Iterable[str], total: int) -> str:
    """The first few of a list: "a, b and 5 more"."""
    names = list(shown)
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def class_words(failure_class: str | None) -> str:
    return _CLASSES.get(failure_class) or str(failure_class).replace("_", " ")
