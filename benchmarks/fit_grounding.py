"""Fits src/qsr/grounding/calibration.json to the train-tagged questions of nr3d, scanrefer and sr3d.

    python benchmarks/fit_grounding.py FOLDER_OF_THE_SETS

Weights: a softmax regression over each question's candidates, drawn towards hand-set priors. Anchors and
superlatives are solved with the weights, so it runs a few rounds. Thresholds: a grid search that tells true
descriptions from false ones, made by swapping a colour or an anchor.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import qsr.grounding
from qsr.evaluation.grounding import load_questions
from qsr.geometry.boxes import hull
from qsr.grounding.grounder import Grounder
from qsr.grounding.relations import Pairs
from qsr.grounding.solution import Calibration, default_calibration
from qsr.scene.colors import COLOR_NAMES, COLOR_WORDS, color_name
from qsr.scene.extents import object_corners

# How many questions of each set are used, and what each counts for: templates say less about people.
SETS = {"nr3d": (2000, 1.0), "scanrefer": (2000, 1.0), "sr3d": (2500, 0.25)}
FIXED = {"purpose": 1.0, "stated": 1.0, "name.exact": 0.0}
PRIORS = {
    "name.same": -0.5,
    "name.narrower": -1.5,
    "name.passed_over": -0.5,
    "far.closeness": -0.5,
    "mentioned": 0.3,
    "verbatim": 0.5,
    "name.plainer": -1.5,
    "name.broader": -3.0,
    "name.related": -4.0,
    "lifted": 0.3,
    "faced": 0.5,
    "usual": 0.5,
    "count": 0.5,
    "closeness": 0.7,
    "lag": 0.5,
}
PULL = 2.0
CLOSE = ("on", "in", "under", "below", "above", "next_to", "against")
THRESHOLDS = {"color": (0.02, 0.05, 0.1, 0.3), "relation": (0.02, 0.06, 0.15, 0.3)}
REFUSAL_COST = 5


class Priors(dict):
    def get(self, name, default=None):
        return super().get(name, FIXED.get(name, PRIORS.get(name, PRIORS.get(name.rpartition(".")[2], 1.0))))


def examples(folder):
    for name, (most, weight) in SETS.items():
        groups = list(load_questions(folder / name, split="train"))
        random.Random(0).shuffle(groups)
        questions = [
            (group.scene, question, weight, name) for group in groups for question in group.questions[:6]
        ]
        yield from questions[:most]


def fit_weights(data, calibration):
    grounder, cases = Grounder(calibration=calibration), []
    for scene, question, weight, _ in data:
        _, solution = grounder.solve(scene, question.text)
        right = np.array([question.is_target(item.id) for item in objects_of(solution, scene)], bool)
        if right.any() and not right.all():
            cases.append((solution.features, right, weight))
    names = sorted({name for features, _, _ in cases for name in features} - set(FIXED))
    columns = [np.array([f.get(name, np.zeros(len(right))) for name in names]).T for f, right, _ in cases]
    design, right = np.concatenate(columns), np.concatenate([right for _, right, _ in cases])
    case = np.repeat(np.arange(len(cases)), [len(block) for block in columns])
    counts, prior = (
        np.array([weight for *_, weight in cases]),
        np.array([Priors().get(name) for name in names]),
    )

    def loss(weights):
        odds = np.exp((design @ weights).clip(-60, 60))
        everything, targets = np.bincount(case, odds), np.bincount(case, odds * right)
        slope = design.T @ (counts[case] * odds * (1 / everything[case] - right / targets[case]))
        away = weights - prior
        return counts @ np.log(everything / targets) + PULL * away @ away, slope + 2 * PULL * away

    # More truth never counts against a thing, and a looser name never for it.
    bounds = [
        (None, -0.2)
        if name.startswith("name.")
        else (None, None)
        if name.endswith("closeness")
        else (0.1, None)
        for name in names
    ]
    weights = minimize(loss, prior, jac=True, bounds=bounds).x
    return Priors(zip(names, weights.round(2).tolist(), strict=True))


def objects_of(solution, scene):
    objects = list(scene)  # A fresh index numbers its rows in this order.
    return [objects[row] for row in solution.rows]


def negatives(data):
    """Descriptions that nothing fits: of a colour that none of its kind has, or beside something far away."""
    rng, grounder = random.Random(0), Grounder()
    for scene, question, *_ in data:
        program, solution = grounder.solve(scene, question.text)
        kind, text = objects_of(solution, scene), question.text.lower()
        if color := next((word for word in program.target.attributes if word in COLOR_WORDS), None):
            others = set(COLOR_NAMES) - {COLOR_WORDS[color], *(color_name(item.color) for item in kind)}
            yield "color", scene, text.replace(color, rng.choice(sorted(others)))
        close = [r.anchors[0].name for r in program.target.relations if r.kind in CLOSE and not r.negated]
        if close and kind:
            apart = gaps(*(hull(object_corners(group)) for group in (kind, list(scene))))
            near = {item.label for item, gap in zip(scene, apart, strict=True) if gap < 1.5}
            if far := sorted({item.label for item in scene} - near - {"wall", "floor", "ceiling", "object"}):
                yield "relation", scene, text.replace(close[0], rng.choice(far))


def gaps(kind, others):
    return Pairs(kind[:, None], others).gap.min(axis=0)


def fit_thresholds(data, weights):
    """For each, the value with the fewest errors, where refusing a true description counts five times."""
    people = [example for example in data if example[3] != "sr3d"]
    false, least = list(negatives(people)), {"color": 0.0, "relation": 0.0}

    def refused(cases, **trial):
        grounder = Grounder(calibration=Calibration(weights, least | trial))
        return np.mean(
            [grounder.ask(scene, text).status in ("partial", "not_found") for scene, text in cases]
        )

    for name, values in THRESHOLDS.items():
        costs = {}
        for value in values:
            wrongly = refused([(scene, question.text) for scene, question, *_ in people], **{name: value})
            rightly = refused([(scene, text) for kind, scene, text in false if kind == name], **{name: value})
            print(f"{name} {value}: refuses {wrongly:.1%} of true descriptions, {rightly:.1%} of false ones")
            costs[value] = REFUSAL_COST * wrongly - rightly
        least[name] = min(costs, key=costs.get)
    return least


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights-only", action="store_true")
    arguments = parser.parse_args()
    data, calibration = list(examples(arguments.folder)), replace(default_calibration(), weights=Priors())
    for _ in range(2):
        calibration = replace(calibration, weights=fit_weights(data, calibration))
    weights = FIXED | calibration.weights
    least = calibration.least if arguments.weights_only else fit_thresholds(data, weights)
    path = Path(qsr.grounding.__file__).with_name("calibration.json")
    path.write_text(json.dumps({"least": least, "weights": weights}, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
