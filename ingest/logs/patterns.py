"""RE2 over bytes: linear time on any log."""

from functools import lru_cache
from typing import Any

import re2


class PatternError(ValueError):
    """RE2 refuses the pattern."""


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        raise PatternError(error.args[0].decode(errors="replace")) from None
