"""A map's objects by label, kept current at the cost of what changed."""

from collections import defaultdict
from collections.abc import Mapping

from qsr.grounding.labels import LabelIndex
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.vocabulary import Vocabulary

LIKELY_ENOUGH = 0.05
"""The least probability at which a runner-up label counts."""


class SceneIndex:
    def __init__(self, scene: SceneMap, vocabulary: Vocabulary) -> None:
        self.scene = scene
        self.labels = LabelIndex(vocabulary)
        self.objects: dict[ObjectId, SceneObject] = {}
        self._chances: defaultdict[str, dict[ObjectId, float]] = defaultdict(dict)
        # Read before the objects, so that a change made meanwhile by another thread is indexed next time.
        self.revision = scene.revision
        for item in scene:
            self._add(item)

    def catch_up(self) -> bool:
        """Index what changed. False when the map cannot tell, and a new index is needed."""
        revision = self.scene.revision
        changed = self.scene.changed_since(self.revision)
        if changed is None:
            return False
        for id in changed:
            self._remove(id)
            if item := self.scene.objects.get(id):
                self._add(item)
        self.revision = revision
        return True

    def chances(self, label: str) -> Mapping[ObjectId, float]:
        """The objects that may have this label, with how likely that is."""
        return self._chances.get(label, {})

    def _add(self, item: SceneObject) -> None:
        self._remove(item.id)
        self.objects[item.id] = item
        for label, chance in _counted_labels(item).items():
            self.labels.add(label)
            self._chances[label][item.id] = chance

    def _remove(self, id: ObjectId) -> None:
        if item := self.objects.pop(id, None):
            for label in _counted_labels(item):
                del self._chances[label][id]


def _counted_labels(item: SceneObject) -> dict[str, float]:
    if "label" in item.pinned:  # A person's word outweighs what the mapper thought.
        return {item.label: 1.0}
    runners_up = {label: chance for label, chance in item.alternatives.items() if chance >= LIKELY_ENOUGH}
    return {**runners_up, item.label: max(item.confidence, 0.0)}
