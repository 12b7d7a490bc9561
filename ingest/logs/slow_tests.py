"""The times that pytest prints with `--durations`."""

import heapq

from ingest.logs.findings import SlowTest
from ingest.logs.patterns import START, PatternSet
from ingest.logs.text import keepable

MOST_SLOW_TESTS = 20

# Times under a second are left to the finder to skip, since `--durations=0` prints three lines for every test.
DURATION_LINES = PatternSet[str](
    [("duration", START + r"([1-9]\d{0,5}\.\d\d)s (call|setup|teardown) +([^ :]+\.\w+::[^ \[]+(?:\[.*\])?) *$")]
)


class SlowTestReader:
    """Keeps the longest. A test that one job runs twice counts with its longer time."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[str, str], float] = {}

    def read(self, text: bytes) -> None:
        if found := DURATION_LINES.first(text):
            seconds, phase, test = found[1]
            self._seconds[test, phase] = max(float(seconds), self._seconds.get((test, phase), 0))
            if len(self._seconds) > 2 * MOST_SLOW_TESTS:
                self._seconds = dict(self._longest())

    def slow_tests(self) -> tuple[SlowTest, ...]:
        return tuple(SlowTest(keepable(test), phase, seconds) for (test, phase), seconds in self._longest())

    def _longest(self) -> list[tuple[tuple[str, str], float]]:
        return heapq.nlargest(MOST_SLOW_TESTS, self._seconds.items(), key=lambda item: item[1])
