"""When a subscriber's mail is due. Worked out afresh from the mails so far, so no clock can leave it in a bad state."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q

from ciboard.digest.models import Subscription
from ciboard.findings.monthly import month_after, month_before

WEEK = timedelta(7)
# Moving from Sunday to Monday crosses into a new week, but must not bring two mails in two days.
_LEAST_GAP = timedelta(4)


def due_at(subscription: Subscription, now: datetime) -> datetime | None:
    """The subscriber's latest hour, if it is still owed a mail. Earlier missed ones are let go."""
    moment = _hour_on(subscription, _latest_day(subscription, now))
    return moment if subscription.gets_weekly and _is_owed(subscription, moment) else None


def report_due(subscription: Subscription, now: datetime) -> tuple[date, datetime] | None:
    """Likewise for the monthly report: its month's first day, and when it fell due."""
    month = _latest_month(subscription, now)
    is_due = subscription.gets_monthly and _is_report_owed(subscription, month)
    return (month, _report_hour(subscription, month)) if is_due else None


def next_at(subscription: Subscription, now: datetime) -> datetime:
    """Of whichever mail comes first."""
    kinds = ((subscription.gets_weekly, _next_digest), (subscription.gets_monthly, _next_report))
    return min(next_one(subscription, now) for is_wanted, next_one in kinds if is_wanted)


def _next_report(subscription: Subscription, now: datetime) -> datetime:
    month = _latest_month(subscription, now)
    while not _is_report_owed(subscription, month):
        month = month_after(month)
    return _report_hour(subscription, month)


def _latest_month(subscription: Subscription, now: datetime) -> date:
    month = month_before(now.date())
    return month if _report_hour(subscription, month) <= now else month_before(month)


def _report_hour(subscription: Subscription, month: date) -> datetime:
    """On the 2nd, when the month is over in UTC wherever the subscriber lives, and its last jobs have ended."""
    return _hour_on(subscription, month_after(month) + timedelta(1))


def _is_report_owed(subscription: Subscription, month: date) -> bool:
    is_sent = subscription.mails.filter(is_monthly=True, week=month).exists()
    return _report_hour(subscription, month) > subscription.scheduled_at and not is_sent


def _next_digest(subscription: Subscription, now: datetime) -> datetime:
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
    return moment > subscription.scheduled_at and not subscription.mails.filter(near, is_monthly=False).exists()
