"""How well a map followed the changes between two visits."""

from dataclasses import dataclass

import numpy as np

from qsr.evaluation.mapping import match_objects
from qsr.evaluation.truth import Truth
from qsr.scene.scene_map import SceneMap

_LEAST_MOVE = 0.3


@dataclass(frozen=True)
class ChangeScores:
    """Counts of the true objects that the first map had."""

    removed: int = 0
    removed_right: int = 0
    """No longer in the map."""
    moved: int = 0
    moved_right: int = 0
    """No longer at the old place, and mapped at the new one."""
    moved_same_id: int = 0
    unchanged: int = 0
    unchanged_lost: int = 0
    """Neither its id nor any other stands for it any more."""

    def rates(self) -> dict[str, float | None]:
        """From 0 to 1; None where there was nothing of the kind."""
        shares = {
            "changed_right": (self.removed_right + self.moved_right, self.removed + self.moved),
            "removed_right": (self.removed_right, self.removed),
            "moved_right": (self.moved_right, self.moved),
            "moved_same_id": (self.moved_same_id, self.moved),
            "unchanged_lost": (self.unchanged_lost, self.unchanged),
        }
        return {name: part / whole if whole else None for name, (part, whole) in shares.items()}


def score_changes(before: SceneMap, after: SceneMap, first: Truth, second: Truth) -> ChangeScores:
    """`second` lists all that exists on the second visit, seen or not, under the ids of `first`."""
    # As text, since 7 and "7" are one id.
    was, now = ({str(item.id): item for item in truth.objects} for truth in (first, second))
    ids_before, ids_after = (
        {str(true_id): id for true_id, id in match_objects(*visit).items()}
        for visit in ((before, first), (after, second))
    )
    counts = dict.fromkeys(vars(ChangeScores()), 0)
    for true_id, id in ids_before.items():
        old, entry = before.objects[id], after.get(id)
        stayed = entry is not None and _distance(entry.center, old.center) < _LEAST_MOVE
        if true_id not in now:
            counts["removed"] += 1
            counts["removed_right"] += entry is None
        elif _distance(was[true_id].center, now[true_id].center) > _LEAST_MOVE:
            counts["moved"] += 1
            counts["moved_right"] += not stayed and true_id in ids_after
            counts["moved_same_id"] += entry is not None and ids_after.get(true_id) == entry.id
        else:
            counts["unchanged"] += 1
            counts["unchanged_lost"] += not (id in after.objects and stayed) and true_id not in ids_after
    return ChangeScores(**counts)


def _distance(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    return float(np.linalg.norm(np.subtract(first, second)))
