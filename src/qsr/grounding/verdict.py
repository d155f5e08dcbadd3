"""From scored candidates to an answer: its status, its matches and a sentence."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Ints, Mask
from qsr.grounding import facts, wording
from qsr.grounding.answer import Match, Status
from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.ordering import distances_from
from qsr.grounding.program import Program
from qsr.grounding.relations import Pairs
from qsr.grounding.solution import FITS, SURE_ENOUGH, Solution
from qsr.grounding.viewing import Speaker
from qsr.scene.colors import color_name
from qsr.scene.records import ObjectId

MOST_MATCHES = 200
_RIVAL_ODDS = 0.5
"""A second candidate within these log odds of the best fits the description as well."""
_RIVAL_CHANCE = 0.4
"""Two mugs are rivals even when the mapper was surer of one, down to this ratio."""
_SURE_TO_ACT = 0.3


@dataclass(frozen=True)
class Verdict:
    status: Status
    text: str
    matches: tuple[Match, ...] = ()
    sure: tuple[ObjectId, ...] = ()


class Judge:
    def __init__(self, program: Program, solution: Solution, index: SceneIndex, speaker: Speaker) -> None:
        self._program, self._solution, self._index, self._speaker = program, solution, index, speaker
        self._position = speaker.position
        self._asked = wording.described(program.target)

    def verdict(self, origin: Solution | None, limited: bool) -> Verdict:
        """`origin` is what a distance is from; `limited` says that only some objects were considered."""
        solution, target = self._solution, self._program.target
        passing = solution.passes() & solution.is_named()
        if self._program.foreign:
            return (
                self._partial("I understand only English.")
                if passing.any()
                else Verdict("not_found", "I understand only English.")
            )
        if passing.any():
            return self._found(passing, origin)
        lack = f"I found no {self._asked}{' among those objects' * limited}.".replace(
            " no thing", " nothing", 1
        )
        makeshift = target.purpose and not target.relations and not target.attributes
        if not len(solution.rows) or not (target.name or makeshift):
            missing = next((check.missing for check in solution.checks if check.missing), None)
            return Verdict(
                "not_found", lack + (f" There is no {wording.described(missing)}." if missing else "")
            )
        return self._partial(lack)

    def _partial(self, lack: str) -> Verdict:
        solution = self._solution
        named = solution.is_named()
        order = self._ranked(named if named.any() else np.ones(len(named), bool))
        best, closest = int(order[0]), wording.located(self._index.objects[solution.rows[order[0]]])
        if failed := wording.first_failure(solution, best):
            closest += f", but {wording.finding(failed, solution, best, self._index)}"
        elif solution.chances[best] < SURE_ENOUGH:
            closest += ", but that would be a guess"
        return Verdict("partial", f"{lack} The closest is {closest}.", self._matches(order))

    def _found(self, passing: Mask, origin: Solution | None) -> Verdict:
        program, solution = self._program, self._solution
        several = (
            program.ask in ("all", "count", "exists")
            or program.any
            or self._index.labels.is_plural(program.target.name)
        )
        order = self._ranked(passing)
        if several:  # What only ranks one thing lower keeps it out of a list, unless that leaves nothing.
            fitting = np.all(
                [passing, *(c.holds if c.plainly is None else c.plainly for c in solution.checks)], axis=0
            )
            order = order[fitting[order]] if fitting[order[0]] else order
        rivals = order if several else self._rivals(order)
        items = [self._index.objects[row] for row in solution.rows[rivals[: wording.LISTED]].tolist()]
        found = wording.listed(items, len(rivals))
        sort = [program.target.name] * (FITS[solution.fits[order[0]]] is Fit.PLAINER)
        words = ", ".join(
            f'"{word}"' for word in dict.fromkeys((*sort, *solution.unchecked, *program.unread))
        )
        note = f" I could not check {words[:120]}." if words else ""
        matches = self._matches(np.concatenate([rivals, order[~np.isin(order, rivals)]]))
        if not several and len(rivals) > 1:
            question = wording.clarifying_question(solution.rows[rivals].tolist(), self._index, self._speaker)
            equals = tuple(match.id for match in matches[: len(rivals)])
            return Verdict("ambiguous", f"I found {found}.{note} {question}", matches, equals)
        status, text = self._reply(found, int(solution.rows[order[0]]), len(rivals), origin)
        chances = solution.chances[rivals]
        sure = solution.rows[rivals[chances >= max(_SURE_TO_ACT, 0.6 * chances.max())][:MOST_MATCHES]]
        return Verdict(
            status, text + note, matches, tuple(self._index.objects[row].id for row in sure.tolist())
        )

    def _reply(self, found: str, row: int, total: int, origin: Solution | None) -> tuple[Status, str]:
        index, ask = self._index, self._program.ask
        item = index.objects[row]
        subject = f"The {item.label} (id {item.id})"
        if self._program.fact:
            return facts.reply(self._program.fact, item, index.vocabulary)
        if ask == "count":
            return "found", f"There {'is' if total == 1 else 'are'} {total:,}. I found {found}."
        if ask == "exists":
            return "found", f"Yes. I found {found}."
        if ask == "color":
            return (
                ("found", f"{subject} is {color_name(item.color)}.")
                if item.color
                else ("partial", f"I found {found}, but its colour is not known.")
            )
        if ask != "distance":
            return "found", f"I found {found}."
        box = index.boxes(np.array([row]))
        if origin is not None:
            others = origin.rows[origin.passes() & origin.is_named() & (origin.rows != row)]
            if not len(others):
                return "partial", f"I found {found}, but no {wording.described(origin.thing)}."
            likeliest = others[np.isin(others, origin.rows[origin.beliefs() > 0.5])]
            gaps = Pairs(box, index.boxes(others := likeliest if len(likeliest) else others)).gap
            other = index.objects[others[gaps.argmin()]]
            return "found", f"{subject} is {gaps.min():.1f} m from the {other.label} (id {other.id})."
        if self._position is None:
            return "partial", f"I found {found}, but do not know where you are. Give a viewpoint."
        return "found", f"{subject} is {distances_from(box, self._position, gap=True)[0]:.1f} m from you."

    def _ranked(self, chosen: Mask) -> Ints:
        """Best first; of equals the nearest, and then by place, whatever the order of edits was."""
        at = np.flatnonzero(chosen)
        boxes = self._index.boxes(self._solution.rows[at])
        nearness = np.zeros(len(at)) if self._position is None else distances_from(boxes, self._position)
        return at[np.lexsort((*boxes[:, 0].T, nearness, -self._solution.scores()[at].round(6)))]

    def _rivals(self, order: Ints) -> Ints:
        solution, rows = self._solution, self._solution.rows[order]
        evidence, chances = solution.evidence()[order], solution.chances[order]
        # An armchair that might be a sofa is no rival to a sofa.
        least = np.where(chances < self._index.confidences(rows), 1.5, 1) * _RIVAL_CHANCE * chances[0]
        least[0] = 0
        rivals: Ints = order[(evidence > evidence[0] - _RIVAL_ODDS) & (chances >= least)]
        return rivals[:1] if len(rivals) == 2 and self._are_one(rivals) else rivals

    def _are_one(self, pair: Ints) -> bool:
        """Two different pieces of furniture, one on the other, as a counter's top and its cabinets."""
        first, second = boxes = self._index.boxes(self._solution.rows[pair])
        shared = np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])
        return bool(
            len(set(self._solution.label_of[pair])) == 2
            and (shared > -0.06).all()
            and shared[:2].max() > max(0.8, 0.6 * np.ptp(boxes, axis=1)[:, :2].max())
            and shared[2] < 0.15
        )

    def _matches(self, order: Ints) -> tuple[Match, ...]:
        solution, order = self._solution, order[:MOST_MATCHES]
        scores = solution.scores()[order]
        # Never rising, although rivals are listed before what merely has a surer label.
        shares = np.minimum.accumulate(np.exp(scores - scores[0]) * solution.chances[order[0]])
        items = (self._index.objects[row] for row in solution.rows[order].tolist())
        return tuple(
            Match(
                item.id,
                item.label,
                item.center,
                item.size,
                round(share, 4),
                wording.reason(solution, at, self._index),
            )
            for item, at, share in zip(items, order.tolist(), shares.tolist(), strict=True)
        )
