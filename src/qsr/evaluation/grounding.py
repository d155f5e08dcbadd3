"""Scores answers to questions whose targets are known."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from qsr.evaluation.questions import Question, SceneQuestions, load_questions
from qsr.grounding.answer import Answer, Status
from qsr.grounding.grounder import Grounder

__all__ = ["GroundingScores", "Outcome", "load_questions", "score_grounding"]

_MATCHES_REPORTED = 3


class Outcome(NamedTuple):
    question: Question
    answer: Answer
    seconds: float

    @property
    def refused(self) -> bool:
        return self.answer.status in ("not_found", "partial")

    @property
    def right(self) -> bool:
        if not self.question.targets:
            return self.refused
        return bool(self.answer.matches) and self.question.is_target(self.answer.matches[0].id)

    @property
    def strictly_right(self) -> bool:
        return self.right and not (self.question.targets and self.refused)

    def to_dict(self) -> dict[str, Any]:
        answer = self.answer.to_dict()
        return self.question.model_dump(mode="json") | {
            "right": self.right,
            "status": answer["status"],
            "answer": answer["text"],
            "matches": answer["matches"][:_MATCHES_REPORTED],
        }


@dataclass(frozen=True)
class GroundingScores:
    outcomes: list[Outcome]

    @property
    def errors(self) -> list[Outcome]:
        """Wrong answers, and right ones that were refused, in the order of the file."""
        return sorted((o for o in self.outcomes if not o.strictly_right), key=lambda o: o.question.line)

    def to_dict(self) -> dict[str, Any]:
        """Rates are from 0 to 1, and None where no question counts towards one."""
        outcomes = self.outcomes
        statuses = Counter(outcome.answer.status for outcome in outcomes)
        tags = sorted({tag for outcome in outcomes for tag in outcome.question.tags})
        p50, p95 = np.percentile([1000 * outcome.seconds for outcome in outcomes] or [0], [50, 95])
        return {
            "scenes": len({str(outcome.question.scene) for outcome in outcomes}),
            **_rates(outcomes),
            "statuses": {status: statuses[status] for status in get_args(Status)},
            "llm_failures": sum("the built-in answer" in outcome.answer.text for outcome in outcomes),
            "p50_ms": round(float(p50), 2),
            "p95_ms": round(float(p95), 2),
            "tags": {tag: _rates([o for o in outcomes if tag in o.question.tags]) for tag in tags},
        }


def score_grounding(
    scenes: Iterable[SceneQuestions],
    grounder: Grounder | None = None,
    *,
    on_answer: Callable[[], None] = lambda: None,
) -> GroundingScores:
    """Ask every question. The grounder sees the text and the objects, and never the tags or targets."""
    grounder = grounder or Grounder()
    outcomes = []
    for group in scenes:
        for outcome in _ask_all(grounder, group):
            outcomes.append(outcome)
            on_answer()
    return GroundingScores(outcomes)


def _ask_all(grounder: Grounder, group: SceneQuestions) -> Iterator[Outcome]:
    grounder.warm(group.scene)  # So that the times are those of a running robot.
    for question in group.questions:
        start = time.perf_counter()
        answer = grounder.ask(group.scene, question.text)
        yield Outcome(question, answer, time.perf_counter() - start)


def _rates(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    answerable = [outcome for outcome in outcomes if outcome.question.targets]
    unanswerable = [outcome for outcome in outcomes if not outcome.question.targets]
    return {
        "questions": len(outcomes),
        "without_answer": len(unanswerable),
        "accuracy": _share([outcome.right for outcome in outcomes]),
        "strict_accuracy": _share([outcome.strictly_right for outcome in outcomes]),
        "accuracy_with_answer": _share([outcome.right for outcome in answerable]),
        "accuracy_without_answer": _share([outcome.right for outcome in unanswerable]),
        "false_refusals": _share([outcome.refused for outcome in answerable]),
    }


def _share(hits: Sequence[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None
