"""The objects that a description may mean, with the evidence for each."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.grounding.labels import Fit
from qsr.grounding.program import Relation, Thing

FITS = list(Fit)
SURE_ENOUGH = 0.2
"""Below this chance a label is a guess, which is offered only for want of better and never as found."""


@dataclass(frozen=True)
class Calibration:
    """Made by `benchmarks/fit_grounding.py`."""

    weights: dict[str, float]
    """Log odds for each feature. One that no question had when they were fitted counts a half."""
    least: dict[str, float]
    """The truth under which a colour or a relation fails."""


@cache
def default_calibration() -> Calibration:
    return Calibration(**json.loads(Path(__file__).with_name("calibration.json").read_bytes()))


@dataclass
class Check:
    """One part of a description, and the candidates that it holds for."""

    about: Relation | str
    """A relation, or attribute words."""
    holds: Mask
    anchors: tuple["Solution", ...] = ()
    partner: Ints | None = None
    """For each candidate, the position in `anchors[0].rows` of the anchor that suits it best."""
    missing: Thing | None = None
    """An anchor or a room that the map does not have."""
    decisive: bool = True
    """Whether failing it rules a candidate out, and does not only rank it lower."""
    plainly: Mask | None = None
    """Where it holds beyond doubt. A list leaves the doubtful ones out."""


@dataclass
class Solution:
    thing: Thing
    calibration: Calibration
    rows: Ints
    fits: Ints
    """Positions in `FITS`."""
    labels: list[str]
    label_of: Ints
    """For each candidate, the position in `labels` of the label that fits: its own or a runner-up."""
    chances: Floats
    features: dict[str, Floats] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Words that the map can neither confirm nor deny."""

    def weigh(self, feature: str, values: Floats | Mask) -> None:
        self.features[feature] = self.features.get(feature, np.zeros(len(self.rows))) + values

    def evidence(self) -> Floats:
        """Log odds from the description, leaving out how sure the mapper was of the labels."""
        weights = self.calibration.weights
        return sum(
            (weights.get(name, 0.5) * values for name, values in self.features.items()),
            np.zeros(len(self.rows)),
        )

    def scores(self) -> Floats:
        return self.evidence() + np.log(self.chances)

    def beliefs(self) -> Floats:
        """1 for the best candidate, and less for the others."""
        scores = self.scores()
        beliefs: Floats = np.exp(scores - scores.max())
        return beliefs

    def best(self) -> int:
        return int(self.rows[self.scores().argmax()])

    def is_named(self, worst: Fit = Fit.PLAINER) -> Mask:
        return (self.fits <= FITS.index(worst)) & (self.chances >= SURE_ENOUGH)

    def passes(self, about: type | tuple[type, ...] = (Relation, str)) -> Mask:
        holds = [check.holds for check in self.checks if check.decisive and isinstance(check.about, about)]
        return np.asarray(np.all([np.ones(len(self.rows), bool), *holds], axis=0))
