"""Recognising questions about the past. They have few forms, so patterns do, ahead of the grammar."""

import re
import time
from dataclasses import dataclass
from typing import Literal

from qsr.scene.moments import midnight, span_of

Kind = Literal["changes", "before", "seen", "story"]


@dataclass(frozen=True)
class Period:
    words: str
    start: float
    end: float | None = None


@dataclass(frozen=True)
class PastQuestion:
    kind: Kind
    subject: str = ""
    """Describes the object. Empty for "it", and for a question about the whole map."""
    period: Period | None = None
    only: str = ""
    """The one kind of change that is asked for."""


_CUE = re.compile(r"\b(?:was|were|did|has|have|used|changed?|changes|moved|happened|new|gone|disappeared)\b")
_LEAD = re.compile(r"^(?:(?:please|hey|robot|so|and|(?:can you |could you )?tell me|do you know),? )+")
_PERIOD = re.compile(
    r" (?:(?P<since>since )?(?P<day>today|this morning|yesterday)"
    r"|(?:in|over|during|within) the (?:last|past) (?P<span>.{1,24})"
    r"|(?:since )?(?P<ago>(?:half |a couple |a )?\S+ (?:of )?\w+) ago|(?P<lately>recently|lately))$"
)
_ONLY = {"moved": "moved", "new": "added", "added": "added"} | dict.fromkeys(
    ("gone", "disappeared", "removed"), "removed"
)
_CHANGES = re.compile(
    r"(?:what(?:'?s)?(?: (?:has|is|was|got))?|(?:has|did|is) anything|which (?:things|objects)(?: have)?)"
    rf"(?: been)? (changed?|happened|{'|'.join(_ONLY)})(?: here)?|(?:are there |were there )?any changes"
)
_FORMS: tuple[tuple[Kind, re.Pattern[str]], ...] = tuple(
    (kind, re.compile(pattern))
    for kind, pattern in tuple[tuple[Kind, str], ...](
        (
            ("seen", r"(?:when|where|how long ago) (?:did|have) you last seen? (.+)"),
            ("seen", r"(?:when|how long ago) did you see (.+?)(?: last)?"),
            ("seen", r"(?:when|where) (?:was|were) (.+) (?:last seen|seen last)"),
            ("seen", r"when was the last time (?:that )?you saw (.+)"),
            (
                "before",
                r"where (?:was|were) (.+?) (?:before(?: that| it (?:was )?moved)?|earlier|previously)",
            ),
            ("before", r"where (?:did )?(.+) used? to (?:be|stand)"),
            ("before", r"(?:has|have|did|when did|when was) ((?:the|my|our|it)\b.*?)(?: been)? moved?"),
            ("story", r"what(?:'s| has)? happened to (.+)"),
        )
    )
)
_WHERE_THEN = re.compile(r"where (?:was|were) (.+)")


def read_past(text: str) -> PastQuestion | None:
    """None for any other question."""
    if not _CUE.search(text := text.lower()):
        return None
    words = _LEAD.sub("", " ".join(text.replace("\u2019", "'").split())).rstrip("?.! ")
    words, period = _without_period(words.removesuffix(" please").rstrip(","))
    if match := _CHANGES.fullmatch(words):
        if period and period.words.endswith("ago"):
            period = Period(f"since {period.words.removeprefix('since ')}", period.start)
        return PastQuestion("changes", period=period, only=_ONLY.get(match[1], ""))
    for kind, form in _FORMS:
        if match := form.fullmatch(words):
            return PastQuestion(kind, _subject(match[1]))
    if period and (match := _WHERE_THEN.fullmatch(words)):
        return PastQuestion("before", _subject(match[1]), period)
    return None


def _subject(words: str) -> str:
    return "" if words in ("it", "that", "this", "them", "they") else words


def _without_period(words: str) -> tuple[str, Period | None]:
    if not (match := _PERIOD.search(words)):
        return words, None
    rest, said = words[: match.start()], match[0].strip()
    if match["day"]:
        yesterday = match["day"] == "yesterday"
        return rest, Period(
            said, midnight(yesterday), midnight(0) if yesterday and not match["since"] else None
        )
    span = span_of("day" if match["lately"] else match["span"] or match["ago"])
    return (words, None) if span is None else (rest, Period(said, max(time.time() - span, 86_400)))
