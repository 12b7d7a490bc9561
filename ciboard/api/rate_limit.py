"""How many requests a caller may make in a minute, counted in this process."""

import math
import threading
import time
from collections import Counter

from django.conf import settings

from ciboard.api.problems import Refusal

_lock = threading.Lock()
# Only the current minute is kept, so callers that never come back cost nothing.
_counts: dict[int, Counter[str]] = {}


def charge(caller: str) -> None:
    """Counts a request, and refuses it once the caller has used up this minute of the clock."""
    most = settings.API_REQUESTS_PER_MINUTE
    if not most:
        return
    with _lock:
        minute, second = divmod(time.time(), 60)
        if int(minute) not in _counts:
            _counts.clear()
        counts = _counts.setdefault(int(minute), Counter())
        counts[caller] += 1
        if counts[caller] <= most:
            return
    wait = math.ceil(60 - second)
    raise Refusal(429, f"The limit is {most} requests a minute. Retry in {wait} s.", headers={"Retry-After": str(wait)})
