"""Scores objects against a name and colours, and says why each fits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.scene.colors import COLOR_NAMES, COLOR_WORDS, color_fits
from qsr.scene.records import ObjectId, SceneObject

COLOR_FITS = 0.6
"""The least `color_fit` that passes, which lets a colour on the border answer to both names."""
_UNKNOWN_COLOR_FIT = 0.5
SURE_ENOUGH = 0.2
"""Below this chance a label is a guess, which is offered only for want of better and never as found."""

_HOW = {
    Fit.SAME: "",
    Fit.NARROWER: ", a kind of {}",
    Fit.BROADER: ", a broader word than {}",
    Fit.RELATED: ", which is related to {}",
}


@dataclass(slots=True)
class Candidate:
    item: SceneObject
    score: float
    fit: Fit
    reason: str
    by_runner_up: bool
    """Its own label is not what fits."""
    chance: float
    """How likely it is that a fitting label is right."""
    color: str | None = None
    """The name of its colour, when one was asked for and it has one."""
    color_fits: bool = True


def named(
    index: SceneIndex, name: str, labels: Mapping[str, Fit], among: Collection[ObjectId] | None
) -> list[Candidate]:
    """The objects with one of `labels`. The chances of several fitting labels add up."""
    found: dict[ObjectId, Candidate] = {}
    for label, fit in labels.items():
        how, weight = _HOW[fit].format(name), fit.value
        own_reason = f"labelled {label}{how}"
        for id, chance in index.chances(label).items():
            if among is not None and id not in among:
                continue
            item, earlier = index.objects[id], found.get(id)
            score = min(weight * chance + (earlier.score if earlier else 0.0), 1.0)
            total = chance + (earlier.chance if earlier else 0.0)
            if label == item.label:
                found[id] = Candidate(item, score, fit, own_reason, by_runner_up=False, chance=total)
            elif earlier:
                earlier.score, earlier.chance = score, total
            else:
                reason = f"labelled {item.label}, but {label} is a runner-up ({chance:.0%} likely){how}"
                found[id] = Candidate(item, score, fit, reason, by_runner_up=True, chance=total)
    return [candidate for candidate in found.values() if candidate.chance >= SURE_ENOUGH] or list(
        found.values()
    )


def weigh_colors(candidates: Sequence[Candidate], words: Sequence[str]) -> None:
    """Scale each score by its colour's fit. An object has one colour, so any of `words` will do."""
    colors = np.array([candidate.item.color or (0, 0, 0) for candidate in candidates]).reshape(-1, 3)
    all_fits = color_fits(colors)
    fits = np.max([all_fits[:, COLOR_NAMES.index(COLOR_WORDS[word])] for word in set(words)], axis=0)
    for candidate, fit, best in zip(candidates, fits.tolist(), all_fits.argmax(axis=1).tolist(), strict=True):
        if candidate.item.color is None:
            fit = _UNKNOWN_COLOR_FIT
            candidate.reason += "; its colour is not known"
        else:
            candidate.color = COLOR_NAMES[best]
            candidate.reason += f"; it is {candidate.color}"
        candidate.color_fits = fit >= COLOR_FITS
        # The floor keeps wrongly coloured objects in the order of their labels' confidence.
        candidate.score *= 0.1 + 0.9 * fit
