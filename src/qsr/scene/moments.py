"""Times as people write and read them. Dates are in the machine's time zone."""

import re
import time
from datetime import date, datetime, timedelta

from qsr.errors import InputError

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_COUNTS = {"a": 1, "an": 1, "half an": 0.5, "few": 5, "a few": 5, "couple of": 2, "a couple of": 2} | {
    word: number
    for number, word in enumerate("one two three four five six seven eight nine ten".split(), 1)  # noqa: SIM905
}
_SPAN = re.compile(
    rf"(?:(\d{{1,6}}(?:\.\d+)?) ?|({'|'.join(_COUNTS)}) )?"
    r"(s|m|h|d|w|(?:sec|second|min|minute|hr|hour|day|week)s?)"
)


def span_of(text: str) -> float | None:
    """The seconds in "10m", "two hours" or "day"."""
    if not (match := _SPAN.fullmatch(text)):
        return None
    count = float(match[1]) if match[1] else _COUNTS.get(match[2], 1)
    return count * next(seconds for unit, seconds in _UNITS.items() if unit[0] == match[3][0])


def midnight(days_ago: int) -> float:
    return datetime.combine(date.today() - timedelta(days_ago), datetime.min.time()).timestamp()


def time_of(text: str) -> float:
    """Seconds since 1970 for "today", "2h", "10 minutes ago", "14:30" or an ISO date and time."""
    words = " ".join(text.lower().split())
    if words in ("today", "yesterday"):
        return midnight(words == "yesterday")
    if (span := 0 if words == "now" else span_of(words.removesuffix(" ago"))) is not None:
        return time.time() - span
    if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", words):
        words = f"{date.today()} {'0' * (words[1] == ':')}{words}"
    try:
        return datetime.fromisoformat(words.upper().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{text!r:.60} is neither a revision nor a time such as today, 2h, 14:30 or 2030-01-31T14:30"
        ) from None


def ago(moment: float) -> str:
    age = time.time() - moment
    for unit, least in (("day", 2), ("hour", 1.5), ("minute", 1)):
        if age >= least * _UNITS[unit]:
            count = round(age / _UNITS[unit])
            years = f"{round(count / 365.25)} years ago"
            return years if count > 730 else f"{count} {unit}{'s' * (count != 1)} ago"
    return "less than a minute ago"


def clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
