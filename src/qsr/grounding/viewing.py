"""Which way the speaker looks, which is what left and right depend on."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats, Ints
from qsr.grounding.index import SceneIndex
from qsr.grounding.layout import Layout, centers, length, sizes, unit


@dataclass(frozen=True)
class Speaker:
    """What is known of the speaker, on the index's axes. Otherwise they look from the room."""

    position: Floats | None = None
    """Where the asker is."""
    heading: Floats | None = None
    """(2,): the way that the asker is turned."""
    standing: Floats | None = None
    """(2,): where the sentence puts them."""
    facing: Ints | None = None
    """The rows of what the sentence has them face."""

    @property
    def is_known(self) -> bool:
        return self.position is not None or self.standing is not None or self.facing is not None

    def looks_at(self, anchors: Ints, sideways: bool, index: SceneIndex, layout: Layout) -> Floats:
        """(N, 2): the line of sight to each anchor. Furniture has a front of its own, wherever one stands."""
        boxes, own = index.boxes(anchors), layout.backs(anchors)
        if self.facing is not None:
            stated = self._stated(index, layout)
            return np.where(np.isin(anchors, self.facing)[:, None] | (not sideways), own, stated)
        if (place := self._place) is None:
            return own
        has_front = (not sideways) & (length(sizes(boxes)) > 0.8)
        return np.where(has_front[:, None], own, unit(centers(boxes)[:, :2] - place))

    def looks_over(self, group: Ints, index: SceneIndex, layout: Layout) -> Floats:
        """(2,): the line of sight to several things that are to be told apart."""
        if self.facing is not None and not np.isin(self.facing, group).any():
            return self._stated(index, layout)
        if self.facing is None and (place := self._place) is not None:
            if self.standing is None and self.heading is not None:
                return self.heading
            return unit(centers(index.boxes(group))[:, :2].mean(axis=0) - place)
        return layout.facing_group(group)

    @property
    def _place(self) -> Floats | None:
        return self.standing if self.standing is not None or self.position is None else self.position[:2]

    def _stated(self, index: SceneIndex, layout: Layout) -> Floats:
        facing = np.asarray(self.facing)
        look = layout.facing_group(facing)
        if self.standing is not None:
            look = unit(look + unit(centers(index.boxes(facing))[:, :2].mean(axis=0) - self.standing))
        return look
