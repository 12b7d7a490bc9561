"""Reads what one runner label or group name says about accelerators."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from ingest.workflows import hardware
from ingest.workflows.spec import agreed

_LONGEST_LABEL = 256  # GitHub's limit.
_COUNT = r"(16|[0-468])"
_NOT_A_COUNT = rf"(?!-(?:{hardware.OTHER_UNITS}|[0-9]+)(?:-|$))"
_NUMBER = r"([1-9][0-9]?)"


@dataclass(frozen=True)
class Reading:
    """`present` is False for a machine known to hold no accelerator, and None where the label does not say."""

    present: bool | None = None
    model: str | None = None
    count: int | None = None


_CPU = Reading(False)


@lru_cache(maxsize=4096)
def read_label(label: str) -> Reading:
    label = label.lower()
    if "=" not in label:
        return _read_words(_hyphenated(label))
    pairs = (part.partition("=") for part in re.split("[/,;]", label)[:50])
    return combine(_read_pair(key.strip(), value) for key, _, value in pairs)


def combine(readings: Iterable[Reading]) -> Reading:
    """What several readings of one runner say together. A model or count on which they differ is unknown."""
    readings = list(readings)
    devices = [reading for reading in readings if reading.present]
    if not devices:
        return _CPU if _CPU in readings else Reading()
    model = agreed(reading.model for reading in devices if reading.model)
    return Reading(True, model, agreed(reading.count for reading in devices if reading.count))


def device_model(name: str) -> str | None:
    """The usual spelling of a device that nvidia-smi named; None if its table cut the model off."""
    if model := _model("nvidia-" + _hyphenated(name.lower())):
        return model[0]
    short = re.sub(r"^(?:(?:NVIDIA|Tesla|GeForce)\s+)+", "", name.strip())
    return None if not short or short.endswith("...") else short[:40]


def _hyphenated(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text[:_LONGEST_LABEL]).strip("-")


@cache
def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])")


def _read_pair(key: str, value: str) -> Reading:
    if re.fullmatch(hardware.IDLE_KEYS, key):
        return Reading()
    if key in ("gpu", "gpus", "gpu-count") and re.fullmatch("[0-9]{1,2}", value):
        return Reading(True, count=int(value)) if int(value) else _CPU
    if key == "family":
        # Any one of the alternatives may have been chosen.
        options = [_read_words("ec2-" + _hyphenated(option)) for option in value.split("+")[:20]]
        if not all(option.present for option in options):
            return agreed(options) or Reading()
        return Reading(True, agreed(option.model for option in options), agreed(option.count for option in options))
    return _read_words(_hyphenated(f"{key}-{value}"))


def _read_words(text: str) -> Reading:
    if _words(hardware.NO_DEVICE_WORDS).search(text):
        return _CPU
    # `l20x8` and `8xh100` become words that the patterns can see.
    text = re.sub(r"(?<=[0-9a-z]{2})(?<!linu)(?<![rg]t)(?<!ma)(?<!gf)(?<!av)x(?=[0-9]{1,2}(?:-|$))", "-x", text)
    text = re.sub(r"(?<![a-z0-9])([0-9]{1,2}x)(?=[a-z]{1,5}[0-9]|gpu)", r"\1-", text)
    model, span = _model(text) or (None, None)
    stated = _stated_count(text)
    if machine := _machine(text):
        return Reading(True, machine.model or model, stated or machine.count)
    has_device_word = bool(stated or _words(hardware.DEVICE_WORDS).search(text))
    says_cpu = bool(_words(hardware.CPU_WORDS).search(text))
    if not has_device_word and (says_cpu or (not model and _words(hardware.CPU_MACHINES).search(text))):
        return _CPU
    if not has_device_word and not model and not _names_only_a_toolkit(text):
        return Reading()
    count = stated or _count_by_position(text, model, span)
    return _CPU if count == 0 else Reading(True, model, count)


def _model(text: str) -> tuple[str, tuple[int, int]] | None:
    in_context = [
        (pattern, model)
        for pattern, (model, context) in hardware.MODELS_IN_CONTEXT.items()
        if _words(context).search(text)
    ]
    for pattern, model in [*hardware.MODELS.items(), *in_context]:
        if found := _words(pattern).search(text):
            return model.format(*(group.upper() for group in found.groups())), found.span()
    return None


def _machine(text: str) -> Reading | None:
    for family, (family_model, counts) in hardware.EC2_FAMILIES.items():
        found = _words(rf"{family}(?:-?({hardware.EC2_SIZE}))?").search(text)
        # Alone, a family of two characters could be anything.
        if found and (found[1] or len(family) > 2 or _words("aws|ec2").search(text)):
            return Reading(True, family_model, counts.get(found[1]))
    for pattern, (model, count) in hardware.MACHINES.items():
        if found := _words(pattern).search(text):
            return Reading(True, model, count or int(found[1] or 1))
    return None


def _names_only_a_toolkit(text: str) -> bool:
    others = _words(hardware.TOOLKIT_WORDS).sub("", text)
    return others != text and not _words(hardware.PLAIN_WORDS).sub("", others).strip("-")


def _stated_count(text: str) -> int | None:
    """A count that the label spells out, as in `8gpu`, `2-gpu` or `single-gpu`."""
    if found := _words(rf"{_NUMBER}x?(?:{hardware.COUNTED_WORDS})").search(text):
        return int(found[1])
    if found := _words(rf"(?:([a-z0-9]+)-)?{_COUNT}x?-(?:{hardware.COUNTED_WORDS})").search(text):
        return None if re.fullmatch(hardware.VERSIONED_WORDS, found[1] or "") else int(found[2]) or None
    return 1 if _words(rf"single-?(?:{hardware.COUNTED_WORDS})").search(text) else None


def _count_by_position(text: str, model: str | None, span: tuple[int, int] | None) -> int | None:
    """A count that stands beside the model or the word for the device."""
    if span is None:
        times = "x?" if _words(hardware.FLEET_WORDS).search(text) else "x"
        found = _words(rf"(?:{hardware.COUNTED_WORDS}|gfx[0-9a-z]+)-{times}{_COUNT}{_NOT_A_COUNT}").search(text)
    elif model in hardware.COUNTED_IN_CORES:
        return None
    else:
        between = rf"(?:-(?:{hardware.COUNTED_WORDS}|{hardware.FILLER_WORDS}))*"
        found = re.match(rf"{between}-(?:x-?)?{_COUNT}x?{_NOT_A_COUNT}(?:-|$)", text[span[1] :]) or re.search(
            rf"(?:^|-(?=[0-9]+-?x)){_COUNT}(?:-?x)?-(?:nvidia-)?$", text[: span[0]]
        )
    return int(found[1]) if found else None
