"""When a subscriber's mail is due. Worked out afresh from the mails so far, so no clock can leave it in a bad state."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q

from ciboard.digest.models import Subscription

WEEK = timedelta(7)
# Moving from Sunday to Monday crosses into a new week, but must not bring two mails in two days.
_LEAST_GAP = timedelta(4)


def due_at(subscription: Subscription, now: datetime) -> datetime | None:
    """The subscriber's latest hour, if it is still owed a mail. Earlier missed ones are let go."""
    moment = _hour_on(subscription, _latest_day(subscription, now))
    return moment if _is_owed(subscription, moment) else None


def next_at(subscription: Subscription, now: datetime) -> datetime:
    day = _latest_day(subscription, now)
    while not _is_owed(subscription, _hour_on(subscription, day)):
        day += WEEK
    return _hour_on(subscription, day)


def week_of(subscription: Subscription, moment: datetime) -> date:
    """The Monday of the week in which the subscriber's weekday last began."""
    day = moment.astimezone(ZoneInfo(subscription.time_zone)).date()
    day -= timedelta((day.weekday() - subscription.weekday) % 7)
    return day - timedelta(day.weekday())


def _latest_day(subscription: Subscription, now: datetime) -> date:
    day = week_of(subscription, now) + timedelta(subscription.weekday)
    return day if _hour_on(subscription, day) <= now else day - WEEK


def _hour_on(subscription: Subscription, day: date) -> datetime:
    """An hour that the clocks repeat means the first; one that they skip, the hour after."""
    return datetime.combine(day, time(subscription.hour), ZoneInfo(subscription.time_zone)).astimezone(UTC)


def _is_owed(subscription: Subscription, moment: datetime) -> bool:
    near = Q(week=week_of(subscription, moment)) | Q(due_at__gt=moment - _LEAST_GAP, due_at__lt=moment + _LEAST_GAP)
    return moment > subscription.scheduled_at and not subscription.mails.filter(near).exists()
