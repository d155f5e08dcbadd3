"""A robot's way and its goals, for the picture from above."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D

from qsr.geometry.arrays import Floats
from qsr.geometry.grids import LETHAL, UNKNOWN, Grid, Pose2

_WAY, _START = "#0a8f3c", "#30343a"


@dataclass(frozen=True)
class Route:
    outline: Sequence[tuple[float, float]]
    """Of the robot, in its own frame."""
    start: Pose2
    goals: Sequence[Pose2]
    """The best first."""
    path: Floats | None
    costmap: Grid | None = None
    solids: Grid | None = None

    def points(self) -> Floats:
        """What the picture must show."""
        poses = np.array([self.start, *self.goals])[:, :2]
        return np.vstack([poses - 1, poses + 1, *([] if self.path is None else [self.path])])


def draw_route(axes: Axes, route: Route) -> None:
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    if route.solids:
        _draw_grid(axes, route.solids, {LETHAL: (240, 170, 90, 170)})
    if route.costmap:
        _draw_grid(axes, route.costmap, {LETHAL: (60, 64, 70, 255), UNKNOWN: (0, 0, 0, 22)})
    if route.path is not None:
        axes.plot(*route.path.T, color=_WAY, linewidth=3, zorder=2)
    for rank, pose in enumerate([route.start, *route.goals]):
        to_map, color = Affine2D().rotate(pose.yaw).translate(pose.x, pose.y), _WAY if rank else _START
        nose = max(x for x, _ in route.outline)
        strength = 0.9 if rank < 2 else 0.3
        axes.fill(*to_map.transform(route.outline).T, color=color, alpha=strength / 2, zorder=3)
        axes.plot(*to_map.transform([(0, 0), (1.3 * nose, 0)]).T, color=color, alpha=strength, linewidth=3)
    axes.set(**limits)


def _draw_grid(axes: Axes, grid: Grid, colors: dict[int, tuple[int, int, int, int]]) -> None:
    picture = np.zeros((*grid.cells.shape, 4), np.uint8)
    for value, color in colors.items():
        picture[grid.cells == value] = color
    height, width = np.multiply(grid.cells.shape, grid.resolution)
    to_map = Affine2D().rotate(grid.origin.yaw).translate(grid.origin.x, grid.origin.y)
    axes.imshow(
        picture,
        origin="lower",
        extent=(0, width, 0, height),
        transform=to_map + axes.transData,
        aspect="auto",
        zorder=0.5,
    )
