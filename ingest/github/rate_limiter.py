"""When the next request may go: pacing, the quota and its reserve, and pauses that GitHub asks for."""

import copy
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from ingest.base.clock import HOUR
from ingest.github.errors import Postponed

# A longer wait raises Postponed, so that no worker sleeps through it.
LONGEST_WAIT = 8.0
# GitHub asks for a minute at least when it names no time, and for more each time.
FIRST_PAUSE = 60.0
# The share of an hour's quota that reading history must leave for new runs. It is released as the hour passes.
_LIVE_SHARE = 0.2
_FAILURES_IN_AN_OUTAGE = 40
_OUTAGE_PAUSE = 15.0
# GitHub allows 900 requests a minute, and 90 s of its own time, of which 60 s for GraphQL. Only the time that answers
# take tells of that, and only afterwards, so some is left for those under way.
_MOST_PER_MINUTE = 900
_SERVER_SECONDS_PER_SECOND = 85 / 60
_GRAPHQL_WEIGHT = 90 / 60
# How far the newest answer moves the mean.
_SMOOTHING = 0.1
# A forecast goes by about this many answers, so that a few slow ones do not move it by hours.
_REMEMBERED_ANSWERS = 2000
# A throttle halves the pace, down to a sixteenth. It then doubles in this time, until it is whole.
_RECOVERY, _MOST_HALVINGS = 300.0, 4
# The fields of an Allowance that hold for all tokens together.
PACE_FIELDS = ("next_request_at", "answer_seconds", "usual_answer_seconds", "timed_answers", "slowed_until")


class Need(Enum):
    HISTORY = auto()
    LIVE = auto()
    # May dip into the reserve, since stopping would waste the pages already paid for.
    FINISHING = auto()
    # Takes nothing from the quota: GraphQL has its own.
    GRAPHQL = auto()


@dataclass
class Allowance:
    """The state of the quota and of pauses, which is saved for the next fetcher."""

    limit: int | None = None
    remaining: int | None = None
    resets_at: float = 0
    next_request_at: float = 0
    paused_until: float = 0
    throttles: int = 0
    answered_at: float = 0
    graphql_closed_until: float = 0
    answer_seconds: float = 0  # a moving mean
    usual_answer_seconds: float = 0  # a slower one
    timed_answers: int = 0  # that it rests on
    slowed_until: float = 0

    def interval(self, per_minute: int) -> float:
        """The seconds between requests, as things stand."""
        if not per_minute:
            return 0
        # A little slow, so that no minute holds one too many when a request is late and the next is not.
        by_count = 60.6 / per_minute
        # A pace above GitHub's limit says that this server has other limits.
        by_time = self.answer_seconds / _SERVER_SECONDS_PER_SECOND / max(per_minute / _MOST_PER_MINUTE, 1)
        halvings = min(max(self.slowed_until - time.time(), 0) / _RECOVERY, _MOST_HALVINGS)
        return float(max(by_count, by_time) * 2**halvings)

    def blocked_until(self, need: Need, reserve_percent: int, in_flight: int = 0) -> float:
        now = time.time()
        if need is Need.GRAPHQL:
            return max(self.paused_until, self.graphql_closed_until)
        if self.limit is None or self.remaining is None or now >= self.resets_at:
            return self.paused_until
        spare: float = self.remaining - in_flight
        if need is not Need.FINISHING:
            spare -= self.limit * reserve_percent // 100
        if spare < 1:
            return max(self.paused_until, self.resets_at)
        if need is Need.HISTORY:
            kept_per_second = _kept_per_second(self.limit, reserve_percent)
            if spare < kept_per_second * min(HOUR, self.resets_at - now):
                return max(self.paused_until, self.resets_at - spare / kept_per_second)
        return self.paused_until

    def history_done_at(self, requests: int, per_minute: int, reserve_percent: int) -> float | None:
        """When that many more will have been made; None if nothing holds them back."""
        usual = replace(self, slowed_until=0, answer_seconds=self.usual_answer_seconds)
        now, pace = time.time(), usual.interval(per_minute)
        at = max(now, self.paused_until)
        finish = at + requests * pace
        if self.limit:
            reserve = self.limit * reserve_percent // 100
            spare, resets_at = self.limit - reserve, at + HOUR
            if self.remaining is not None and self.resets_at > at:
                spare, resets_at = max(self.remaining - reserve, 0), self.resets_at
            if pace and requests * pace > resets_at - at:  # What the pace leaves of this hour's quota is lost.
                spare = min(spare, int((resets_at - at) / pace))
            if requests > spare:
                hours, requests = divmod(requests - spare - 1, self.limit - reserve)
                at = resets_at + hours * HOUR
                spare, resets_at = self.limit - reserve, at + HOUR
            # The last of an hour's quota is kept for new runs until the hour is nearly over.
            released_at = resets_at - (spare - requests) / _kept_per_second(self.limit, reserve_percent)
            finish = max(finish, at + requests * pace, released_at)
        return finish if finish > now else None


def _kept_per_second(limit: int, reserve_percent: int) -> float:
    return _LIVE_SHARE * limit * (1 - reserve_percent / 100) / HOUR


class RateLimiter:
    """Shared by all threads of the one fetcher."""

    def __init__(self, allowance: Allowance, per_minute: int, reserve_percent: int) -> None:
        self._allowance, self._reserve_percent = allowance, reserve_percent
        self._paced = allowance  # whose PACE_FIELDS count
        self._per_minute = per_minute
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._in_flight = self._failures = 0
        self.unanswered = 0  # requests in a row that got no answer at all

    def beside(self, allowance: Allowance) -> "RateLimiter":
        """One for another quota, which keeps this one's pace and closes with it. Call it before any request."""
        other = copy.copy(self)
        other._allowance = allowance
        return other

    def allowance(self) -> Allowance:
        with self._lock:
            return replace(self._allowance)

    def is_open(self, need: Need) -> bool:
        with self._lock:
            return self._blocked_until(need) - time.time() <= LONGEST_WAIT

    def close(self) -> None:
        """Postpones every request that has not been sent."""
        self._closed.set()

    @contextmanager
    def closing_after(self, seconds: float) -> Iterator[None]:
        """For requests that somebody waits for: GitHub can ask for one short pause after another."""
        timer = threading.Timer(seconds, self.close)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def sleep(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise Postponed

    @contextmanager
    def turn(self, need: Need) -> Iterator[None]:
        """Waits until a request may go, or raises Postponed."""
        wait, is_billed = 0.0, need is not Need.GRAPHQL
        while True:
            self.sleep(wait)
            with self._lock:
                now, blocked_until, paced = time.time(), self._blocked_until(need), self._paced
                if blocked_until - now > LONGEST_WAIT:
                    raise Postponed
                wait = max(blocked_until, paced.next_request_at) - now
                if wait <= 0:
                    interval = paced.interval(self._per_minute)
                    paced.next_request_at = max(paced.next_request_at, now - interval / 4) + interval
                    self._in_flight += is_billed
                    break
        began = time.monotonic()
        try:
            yield
            self._note_time((time.monotonic() - began) * (1 if is_billed else _GRAPHQL_WEIGHT))
        finally:
            with self._lock:
                self._in_flight -= is_billed

    def close_graphql(self, seconds: float) -> None:
        """REST is asked in its place meanwhile."""
        with self._lock:
            self._allowance.graphql_closed_until = max(self._allowance.graphql_closed_until, time.time() + seconds)

    def note_graphql_spent(self, headers: Mapping[str, str]) -> None:
        self.close_graphql(_seconds_to_reset(headers))

    def note_silence(self) -> None:
        with self._lock:
            self.unanswered += 1

    def note_answer(self, status: int, headers: Mapping[str, str], body: str, need: Need = Need.LIVE) -> bool:
        """Returns whether the answer is a throttle, in which case every request now waits."""
        if need is Need.GRAPHQL:
            limit, remaining = _number(headers, "x-ratelimit-limit"), _number(headers, "x-ratelimit-remaining")
            if limit and remaining is not None and remaining <= limit * self._reserve_percent // 100:
                self.note_graphql_spent(headers)
                if not remaining and status in (403, 429) and "retry-after" not in headers:
                    return True
            headers = {name: value for name, value in headers.items() if not name.startswith("x-ratelimit-")}
        with self._lock:
            now, allowance = time.time(), self._allowance
            allowance.answered_at, self.unanswered = now, 0
            self._note_quota(headers, now)
            self._failures = self._failures + 1 if status >= 500 else 0
            if self._failures >= _FAILURES_IN_AN_OUTAGE:
                allowance.paused_until = max(allowance.paused_until, now + _OUTAGE_PAUSE)
            retry_after, exhausted = _number(headers, "retry-after"), _number(headers, "x-ratelimit-remaining") == 0
            # A refusal for want of a permission can also be the request that takes the last of the quota.
            said = status == 403 and any(words in body.lower() for words in ("rate limit", "abuse detection"))
            if not (status == 429 or said or (status == 403 and retry_after is not None)):
                if now > allowance.paused_until:
                    allowance.throttles = 0
                return False
            if retry_after is not None:
                pause = min(max(retry_after, 1), HOUR)
            elif exhausted and allowance.resets_at:
                pause = max(allowance.resets_at - now, min(2**allowance.throttles, FIRST_PAUSE))
            elif now < allowance.paused_until:  # it was already under way when the pause began
                return True
            else:
                pause = min(FIRST_PAUSE * 2**allowance.throttles, HOUR)
            if now >= allowance.paused_until:
                allowance.throttles = min(allowance.throttles + 1, 10)
                if not exhausted:
                    slowed_for = max(self._paced.slowed_until - now, 0) + _RECOVERY
                    self._paced.slowed_until = now + pause + min(slowed_for, _MOST_HALVINGS * _RECOVERY)
            allowance.paused_until = max(allowance.paused_until, now + pause)
            return True

    def _note_time(self, seconds: float) -> None:
        """Each answer's time is paid for in full by the intervals that follow, however it varies."""
        with self._lock:
            paced = self._paced
            paced.answer_seconds += (seconds - paced.answer_seconds) * (_SMOOTHING if paced.answer_seconds else 1)
            paced.timed_answers = min(paced.timed_answers + 1, _REMEMBERED_ANSWERS)
            paced.usual_answer_seconds += (seconds - paced.usual_answer_seconds) / paced.timed_answers

    def _blocked_until(self, need: Need) -> float:
        return self._allowance.blocked_until(need, self._reserve_percent, self._in_flight)

    def _note_quota(self, headers: Mapping[str, str], now: float) -> None:
        limit, remaining, reset = (_number(headers, f"x-ratelimit-{name}") for name in ("limit", "remaining", "reset"))
        if not limit or remaining is None or reset is None:  # GitHub Enterprise Server has no quota by default
            return
        allowance, resets_at = self._allowance, min(reset + _clock_error(headers, now) + 0.1, now + 2 * HOUR)
        # Answers arrive out of order, so within one window the lowest count is the newest.
        if allowance.remaining is not None and now < allowance.resets_at and abs(resets_at - allowance.resets_at) < 3:
            remaining = min(remaining, allowance.remaining)
        elif resets_at <= now < allowance.resets_at:
            return
        allowance.limit, allowance.remaining = int(min(limit, 2**31 - 1)), int(min(remaining, 2**31 - 1))
        allowance.resets_at = resets_at


def _number(headers: Mapping[str, str], name: str) -> float | None:
    with suppress(KeyError, ValueError):
        if 0 <= (value := float(headers[name])) < math.inf:
            return value
    return None


def _seconds_to_reset(headers: Mapping[str, str]) -> float:
    now, reset = time.time(), _number(headers, "x-ratelimit-reset")
    return HOUR if reset is None else min(max(reset + _clock_error(headers, now) + 0.1 - now, 1), HOUR)


def _clock_error(headers: Mapping[str, str], now: float) -> float:
    """How far this machine's clock is ahead of GitHub's, where that is more than a slow answer explains."""
    with suppress(KeyError, ValueError):
        if abs(error := now - parsedate_to_datetime(headers["date"]).timestamp()) > 30:
            return error
    return 0
