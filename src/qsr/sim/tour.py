"""A camera's walk through a home: it pans twice while crossing each room, and looks ahead in between."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose
from qsr.sim.floorplan import Room
from qsr.sim.home import Home
from qsr.sim.objects import HomeObject
from qsr.sim.render import KINECT
from qsr.sim.space import CELL, ROBOT_RADIUS, distances, floor_grid

EYE_HEIGHT = 1.2
MAX_STEP = 0.145
MAX_TURN = np.radians(11.5)
_SWEEP_FRAMES = 64
_PITCH_LOW, _PITCH_HIGH = np.radians([-27, -7])
_CROSSINGS = 60


def camera_pose(position: ArrayLike, yaw: float, pitch: float = 0.0) -> Floats:
    """Camera-to-world for a level camera that looks `yaw` radians left of +x and `pitch` radians up."""
    return make_pose(position, Rotation.from_euler("ZX", [yaw - np.pi / 2, pitch - np.pi / 2]).as_quat())


def tour(home: Home, *, round_trip: bool = False) -> list[Floats]:
    """4x4 camera-to-world poses, at most 0.15 m and 12 degrees apart. A round trip can be repeated."""
    floor = _Floor(home)
    rng = np.random.default_rng(home.seed)
    steps = np.empty((0, 4))  # x, y, yaw, pitch
    for room in _visiting_order(home):
        crossing = _best_crossing(home, room, floor, rng)
        if len(steps):
            if np.linalg.norm(crossing[-1] - steps[-1, :2]) < np.linalg.norm(crossing[0] - steps[-1, :2]):
                crossing = crossing[::-1]
            steps = np.vstack([steps, _walk(floor.route(steps[-1, :2], crossing[0]), steps[-1, 2])])
        start = steps[-1, 2] if len(steps) else 0.0
        phase = np.arange(1, _SWEEP_FRAMES + 1) / _SWEEP_FRAMES
        # One turn looks at the walls and one at the floor; both ends meet the pitch of walking.
        pitch = (_PITCH_LOW + _PITCH_HIGH) / 2 + (_PITCH_HIGH - _PITCH_LOW) / 2 * np.tanh(
            4 * np.sin(2 * np.pi * phase)
        )
        steps = np.vstack([steps, np.column_stack([crossing, start + 4 * np.pi * phase, pitch])])
    if round_trip:
        steps = np.vstack([steps, _walk(floor.route(steps[-1, :2], steps[0, :2]), steps[-1, 2])])
        rest = steps[0] - steps[-1]
        rest[2] = (rest[2] + np.pi) % (2 * np.pi) - np.pi
        steps = np.vstack([steps, steps[-1] + np.linspace(0, 1, 17)[1:-1, None] * rest])
    return [camera_pose((x, y, EYE_HEIGHT), yaw, pitch) for x, y, yaw, pitch in steps]


def _visiting_order(home: Home) -> list[Room]:
    """Depth first from a room with the fewest doors, which walks back the least."""
    neighbours = {
        room: [
            other
            for other in home.rooms
            if any({room.name, other.name} == set(d.rooms) for d in home.doorways)
        ]
        for room in home.rooms
    }
    order, pending = [], [min(home.rooms, key=lambda room: len(neighbours[room]))]
    while pending:
        order.append(pending.pop())
        onward = [room for room in neighbours[order[-1]] if room not in order]
        pending += sorted(onward, key=lambda room: -len(neighbours[room]))
    return order


class _Floor:
    """The connected places where a robot fits, and routes between them that keep away from things."""

    def __init__(self, home: Home) -> None:
        corners = np.concatenate([room.bounds for room in home.rooms])
        grid = floor_grid(np.array([corners.min(axis=0), corners.max(axis=0)]))
        clearance = home.clearance(grid)
        regions, _ = ndimage.label(clearance > ROBOT_RADIUS - CELL / 2)
        free = regions == np.bincount(regions[regions > 0]).argmax()
        self.points, self.clearance = grid[free], clearance[free]
        self._tree = KDTree(self.points)
        a, b = self._tree.query_pairs(1.5 * CELL, output_type="ndarray").T
        cost = np.linalg.norm(self.points[a] - self.points[b], axis=1) * (1 + (0.5 / self.clearance[a]) ** 4)
        self._graph = sparse.csr_matrix((cost, (a, b)), shape=(len(self.points),) * 2)

    def route(self, start: Floats, end: Floats) -> Floats:
        """(N, 2) points of a smooth path."""
        first, last = self._tree.query([start, end])[1]
        _, onward = sparse.csgraph.dijkstra(
            self._graph, directed=False, indices=last, return_predecessors=True
        )
        cells = [first]
        while cells[-1] != last:
            cells.append(onward[cells[-1]])
        return np.vstack(
            [start, ndimage.gaussian_filter1d(self.points[cells], 1.5, axis=0, mode="nearest"), end]
        )


def _spaced(path: Floats, *, count: int | None = None) -> Floats:
    """Evenly spaced points along `path`: `count` of them, or as few as the step limit allows."""
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    stations = np.linspace(0, along[-1], count or int(along[-1] / MAX_STEP) + 2)
    return np.column_stack([np.interp(stations, along, values) for values in path.T])


def _walk(path: Floats, yaw: float) -> Floats:
    """Steps along `path`, turning towards the way ahead as fast as is allowed."""
    points, steps = _spaced(path), []
    for point, (dx, dy) in zip(points[1:], np.diff(points, axis=0), strict=True):
        yaw += np.clip((np.arctan2(dy, dx) - yaw + np.pi) % (2 * np.pi) - np.pi, -MAX_TURN, MAX_TURN)
        steps.append((*point, yaw, (_PITCH_LOW + _PITCH_HIGH) / 2))
    return np.array(steps)


def _best_crossing(home: Home, room: Room, floor: _Floor, rng: np.random.Generator) -> Floats:
    """Of some random routes across the room, the one from which its objects look best."""
    inside = distances(floor.points, [room.bounds])[:, 0] == 0
    spots = floor.points[inside & (floor.clearance >= np.median(floor.clearance[inside]))]
    routes = [_spaced(floor.route(*rng.choice(spots, 2)), count=_SWEEP_FRAMES) for _ in range(_CROSSINGS)]
    things = [thing for thing in home.objects if thing.room == room.name]
    return max(routes, key=lambda route: _worth(route, things))


def _worth(route: Floats, things: list[HomeObject]) -> float:
    """High when each thing shows its front, large enough and within the pan's reach, to places far apart."""
    boxes = np.reshape([thing.bounds for thing in things], (-1, 2, 3))
    backs = np.reshape([thing.pose[:3, 1] for thing in things], (-1, 1, 3))
    offsets = boxes.mean(axis=1)[:, None] - np.column_stack([route, np.full(len(route), EYE_HEIGHT)])
    pitch = np.arctan2(offsets[..., 2], np.hypot(offsets[..., 0], offsets[..., 1]))
    reach = 0.8 * np.arctan(KINECT.cy / KINECT.fy)
    in_view = (pitch > _PITCH_LOW - reach) & (pitch < _PITCH_HIGH + reach)
    ranges = np.linalg.norm(offsets, axis=-1)
    pixels = KINECT.fx * (boxes[:, 1] - boxes[:, 0]).max(axis=1)[:, None] / ranges
    frontal = (2 * (offsets * backs).sum(axis=-1) / ranges).clip(0.25, 1)
    quality = (in_view * frontal * np.minimum(pixels / 60, 1)).mean(axis=1)
    return float(np.log(quality + 0.05).sum() + min(float(np.linalg.norm(route[-1] - route[0])), 2.0))
