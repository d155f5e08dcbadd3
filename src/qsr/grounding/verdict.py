"""Decides an answer's status from its ranked candidates, and puts it in a sentence."""

from collections.abc import Sequence

from qsr.grounding.answer import Status
from qsr.grounding.candidates import SURE_ENOUGH, Candidate
from qsr.grounding.labels import Fit
from qsr.grounding.question import Question

# Two objects that are both called mugs are rivals even when the mapper was surer of one.
_RIVAL_ALIKE = 0.4
_RIVAL_OTHERWISE = 0.9
_LISTED = 3
_QUOTED_LENGTH = 60


def judge(
    question: Question, ranked: Sequence[Candidate], *, one_meant: bool, limited: bool
) -> tuple[Status, str]:
    """`limited` says that only some of the map's objects were considered."""
    missing = f"I found nothing called {_quoted([question.name])}{' among those objects' * limited}"
    asked = _quoted([*question.colors, question.name])
    unread = f" I did not understand {_quoted(question.unread)}." if question.unread else ""
    if not question.name:
        return "not_found", 'I could not tell what to look for. Name a thing, as in "the red mug".'
    if not ranked:
        return "not_found", f"{missing}."
    best = ranked[0]
    if best.chance < SURE_ENOUGH:
        return "partial", f"I am not sure of any {asked}. It might be {_described(best)}.{unread}"
    if best.fit in (Fit.BROADER, Fit.RELATED):
        return "partial", f"{missing}. The closest is {_described(best)}.{unread}"
    if not best.color_fits:
        color = f"is {best.color}" if best.color else "has no known colour"
        return "partial", f"I found no match for {asked}: {_described(best)} {color}.{unread}"
    if unread:
        return "partial", f"For {asked} alone, I found {_listed(ranked)}.{unread}"
    if not one_meant:
        return "found", f"I found {_listed(ranked)}."
    rivals = [candidate for candidate in ranked if _is_rival(candidate, best)]
    if len(rivals) > 1:
        return "ambiguous", f"For {asked} I found {_listed(rivals)}. Which one do you mean?"
    return "found", f"I found {_described(best)}."


def _is_rival(candidate: Candidate, best: Candidate) -> bool:
    alike = candidate.fit is best.fit and candidate.by_runner_up == best.by_runner_up
    return candidate.score >= best.score * (_RIVAL_ALIKE if alike else _RIVAL_OTHERWISE)


def _listed(candidates: Sequence[Candidate]) -> str:
    if len(candidates) == 1:
        return _described(candidates[0])
    rest = f"; and {len(candidates) - _LISTED:,} more" if len(candidates) > _LISTED else ""
    return f"{len(candidates):,} matches: {'; '.join(map(_described, candidates[:_LISTED]))}{rest}"


def _described(candidate: Candidate) -> str:
    item = candidate.item
    position = ", ".join(f"{value:.2f}" for value in item.center)
    doubt = ", by a runner-up label" if candidate.by_runner_up else ""
    return f"the {item.label} (id {item.id}{doubt}) at ({position})"


def _quoted(words: Sequence[str]) -> str:
    text = " ".join(words)
    return f'"{text[:_QUOTED_LENGTH]}{"..." if len(text) > _QUOTED_LENGTH else ""}"'
