"""The candidates for a description: by name, by purpose, or everything; and how their attributes fit."""

import numpy as np

from qsr.geometry.arrays import Floats, Ints
from qsr.grounding.attributes import SHAPE_WORDS, SIZE_WORDS, color_evidence, shape_fit
from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.meaning import Meaning
from qsr.grounding.program import Thing
from qsr.grounding.solution import FITS, Calibration, Check, Solution
from qsr.grounding.tokens import stand_ins
from qsr.grounding.traits import own_text, trait
from qsr.scene.colors import COLOR_WORDS
from qsr.scene.records import SceneObject
from qsr.scene.words import split_words

_MOST_DESCRIPTIONS = 500
_MIGHT_SERVE = 0.25
_APTNESS = 12.0
"""Log odds between what serves a purpose perfectly and what does not serve it at all."""


class Retriever:
    def __init__(self, index: SceneIndex, meaning: Meaning, calibration: Calibration) -> None:
        self._index, self._meaning, self._calibration = index, meaning, calibration

    def candidates(self, thing: Thing, among: Ints | None = None, *, is_target: bool = False) -> Solution:
        fits = self._labels(thing, is_target)
        need = thing.purpose.removeprefix("not ")
        aptness: Floats = self._meaning.serves(need, list(fits)) if need and fits else np.zeros(len(fits))
        aptness = aptness if need == thing.purpose else 1 - aptness
        # A purpose picks the things, unless they are named: then it picks among them, if any has it.
        picks = bool(need) and (self._is_vague(thing) or bool((aptness >= 0.5).any()))
        if picks:
            fits = {
                label: fit
                for (label, fit), apt in zip(fits.items(), aptness, strict=True)
                if apt >= _MIGHT_SERVE
            }
            aptness = aptness[aptness >= _MIGHT_SERVE]
        solution = self._gather(thing, fits, among)
        if picks:
            solution.weigh("purpose", _APTNESS * aptness[solution.label_of])
            solution.checks.append(Check(f'meant for "{thing.purpose}"', aptness[solution.label_of] >= 0.5))
        solution.unchecked += [thing.purpose] * (bool(need) and not picks)
        for fit in Fit:
            solution.weigh(f"name.{fit.value}", solution.fits == FITS.index(fit))
        # Among several things called just that, a speaker who meant another sort would have said so.
        is_exact = solution.fits == FITS.index(Fit.EXACT)
        solution.weigh("name.passed_over", ~is_exact & (np.count_nonzero(is_exact) > is_target))
        is_verbatim = np.array([label == thing.name for label in fits], bool)[solution.label_of]
        solution.weigh("verbatim", is_verbatim & is_exact)
        if len(solution.rows):
            self._colors(solution)
            for attribute in thing.attributes:
                word = attribute.removeprefix("not ")
                if word not in COLOR_WORDS and word not in SIZE_WORDS:
                    self._attribute(solution, word, denied=word != attribute)
        return solution

    def _labels(self, thing: Thing, is_target: bool) -> dict[str, Fit]:
        index = self._index
        if not thing.name:
            fits = dict.fromkeys(
                (label for label in index.label_names if not index.labels.is_structure(label)), Fit.SAME
            )
        elif not (fits := index.labels.fitting(thing.name)) and (
            is_target or not index.labels.is_name(thing.name)
        ):
            labels = index.label_names
            likeness = self._meaning.resembles(thing.name, labels)
            fits = {labels[i]: Fit.RELATED for i in np.flatnonzero(likeness >= 0.5)}
        if not fits and not is_target and (term := index.vocabulary.find(thing.name)):
            fits = {
                label: Fit.RELATED for name in stand_ins(term.name) for label in index.labels.answering(name)
            }
        excluded = {
            label
            for name in thing.excluded
            for label, fit in index.labels.fitting(name).items()
            if fit.answers
        }
        return {label: fit for label, fit in fits.items() if label not in excluded}

    def _gather(self, thing: Thing, fits: dict[str, Fit], among: Ints | None) -> Solution:
        """One candidate for each object, under its best label. The chances of its fitting labels add up."""
        parts = [self._index.labelled(label) for label in fits]
        label_of = np.repeat(np.arange(len(parts)), [len(rows) for rows, _ in parts])
        rows = np.concatenate([np.zeros(0, np.intp), *(rows for rows, _ in parts)])
        chances = np.concatenate([np.zeros(0), *(chances for _, chances in parts)])
        fit = np.array([FITS.index(fit) for fit in fits.values()], np.intp)[label_of]
        loose = fit > FITS.index(Fit.NARROWER)
        order = np.arange(len(rows)) if among is None else np.flatnonzero(np.isin(rows, among))
        order = order[np.lexsort((-chances[order], loose[order], rows[order]))]
        if thing.excluded:  # A chair is no stool because "stool" was its runner-up.
            order = order[chances[order] >= self._index.confidences(rows[order])]
        _, firsts, which = np.unique(rows[order], return_index=True, return_inverse=True)
        best = order[firsts]
        totals = np.bincount(which, chances[order] * (loose[order] == loose[best][which]), len(best))
        # A chair that might be a "table" is not called that more exactly than a dining table is.
        is_runner_up = chances[best] < self._index.confidences(rows[best])
        called = np.maximum(fit[best], FITS.index(Fit.NARROWER) * is_runner_up)
        return Solution(
            thing, self._calibration, rows[best], called, list(fits), label_of[best], totals.clip(max=1)
        )

    def _colors(self, solution: Solution) -> None:
        colors = self._index.colors(solution.rows)
        known = ~np.isnan(colors[:, 0])
        for prefix in ("", "not "):
            words = [word for word in COLOR_WORDS if prefix + word in solution.thing.attributes]
            if not words:
                continue
            truth, lean, allowed = color_evidence(words, colors)
            if prefix:
                truth, lean, allowed = 1.0 * (truth < 0.95), -lean, 1.0 * (truth < 0.95)
            stated = np.max([self._mentions(solution, word) for word in words], axis=0) * (not prefix)
            truth, lean = np.maximum(truth * known, stated), lean * known
            solution.weigh("color.truth", np.log(0.02 + np.where(known, truth, 0.3 + 0.7 * stated)))
            solution.weigh("color.lean", lean)
            holds = np.maximum(allowed * known, stated) >= self._calibration.least["color"]
            solution.checks.append(Check(prefix + " and ".join(words), holds))

    def _attribute(self, solution: Solution, word: str, denied: bool) -> None:
        thing, about = solution.thing, "not " * denied + word
        own = np.full(len(solution.rows), np.nan)
        own[:_MOST_DESCRIPTIONS] = np.array([trait(item, word) for item in self._items(solution)], float)
        known, refuted = ~np.isnan(own), own == denied
        stated = np.where(known, own, self._mentions(solution, word))
        if word in SHAPE_WORDS and thing.name:
            fit = np.where(known, own, np.maximum(shape_fit(word, self._index.boxes(solution.rows)), stated))
            solution.weigh(f"shape.{word}", 1 - fit if denied else fit)
            solution.weigh("stated", 3 * (known & ~refuted))
            solution.checks += [Check(about, ~refuted)] * bool(known.any())
            return
        usual = self._meaning.has_property(word, solution.labels, surely=denied)[solution.label_of]
        truth = np.where(known, own, np.maximum(usual, stated))
        truth = 1 - truth if denied else truth
        solution.weigh("stated", 3 * stated * (-1 if denied else 1))
        solution.weigh("usual", truth)
        is_property = word in self._meaning.property_words
        if not thing.name and (is_property or not (thing.purpose or thing.relations)):
            # With no name to go by the word picks the things; beside a purpose it only rules some out.
            solution.checks.append(Check(about, truth > (0.25 if thing.purpose or denied else 0.75)))
            return
        # Any chair may be unlike its kind, but "soft furniture" is asked to tell kinds apart.
        refuted |= (truth == 0) & is_property & self._is_vague(thing)
        solution.checks += [Check(about, ~refuted)] * bool((known | refuted).any())
        solution.unchecked += [about] * (not (truth > 0.75).any())

    def _is_vague(self, thing: Thing) -> bool:
        term = self._index.vocabulary.find(thing.name)
        return not thing.name or (term is not None and term.role == "category")

    def _items(self, solution: Solution) -> list[SceneObject]:
        return [self._index.objects[row] for row in solution.rows[:_MOST_DESCRIPTIONS].tolist()]

    def _mentions(self, solution: Solution, word: str) -> Floats:
        """1 for each object whose own text has the word."""
        stated = np.zeros(len(solution.rows))
        for at, text in enumerate(map(own_text, self._items(solution))):
            stated[at] = word in text and word in split_words(text)
        return stated
