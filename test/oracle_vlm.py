"""A vision-language model that is always right, because it reads the simulator's truth."""

import re

import numpy as np

from qsr.mapping.scenelm.showing import innermost
from qsr.sim.render import Renderer


def listed(question):
    lines = re.findall(r"^((\d+) (.*)) at \[(\d+),(\d+)\]: (.*)$", question, re.MULTILINE)
    return [
        {"key": key, "label": label, "at": [int(x), int(y)], "description": description}
        for key, _, label, x, y, description in lines
    ]


class Oracle:
    """Set `pose` before each frame. With `forgetful`, it adds all it sees, whatever the map has."""

    def __init__(self, walk, *, forgetful=False, error=0):
        self._renderer, self._camera = Renderer(walk.home), walk.camera.resized(160, 120)
        self._labels = {item["id"]: item["label"] for item in walk.truth()["objects"]}
        self._forgetful, self._error, self._chance = forgetful, error, np.random.default_rng(0)
        self.pose = None

    def sees(self):
        """The label and the anchor of each object, by id, the largest first."""
        ids = self._renderer.instances(self._camera, self.pose).ravel()
        sizes, seen = np.bincount(ids), {}
        for id in np.argsort(-sizes):
            if id in self._labels and sizes[id] > 25:
                row, column = divmod(innermost(np.flatnonzero(ids == id), (120, 160)), 160)
                at = np.array([(column + 0.5) / 0.16, (row + 0.5) / 0.12]) + self._chance.normal(
                    0, self._error, 2
                )
                seen[id] = {"label": self._labels[id], "at": at.clip(0, 1000).round().astype(int).tolist()}
        return seen

    def ask_json(self, picture, question, schema, *, max_tokens):
        ids, seen = self._renderer.instances(self._camera, self.pose), self.sees()
        review = {}
        for entry in [] if self._forgetful else listed(question):
            x, y = entry["at"]
            there = ids[min(int(y * 0.12), 119), min(int(x * 0.16), 159)]
            if (true := seen.pop(there, None)) is None:
                review[entry["key"]] = "remove"
            elif true["label"] != entry["label"]:
                review[entry["key"]] = true
        return {"map": review, "add": list(seen.values())}
