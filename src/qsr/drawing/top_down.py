"""A labelled picture of a map from above."""

import warnings
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import IdentityTransform

from qsr.drawing.floor_plan import FloorPlan, floor_plan
from qsr.drawing.label_layout import place_labels
from qsr.drawing.route import Route, draw_route
from qsr.errors import InputError
from qsr.geometry.arrays import Floats, Mask
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore

_DPI = 72  # A point is then a pixel.
_LONG_SIDE, _MARGIN, _LEGEND = 1300, 130, 30
_LEAST_EXTENT = 2.0
_MOST_LABELS, _MOST_ROOMS, _LONGEST_LABEL = 300, 60, 32
_STRUCTURE_CELL = 0.05
_HIGHLIGHT, _ROOM = "#e6002e", "#30343a"
_PALETTE = np.array([colormaps["tab10"](at) for at in (0, 1, 2, 4, 5, 6, 8, 9)])  # Red is for highlights.


def draw_top_down(
    source: MapStore | SceneMap,
    path: Path | str,
    *,
    highlight: Iterable[ObjectId] = (),
    route: Route | None = None,
) -> None:
    """Write a PNG. A store adds its walls, floor and camera path; `highlight` marks those ids in red."""
    plan = floor_plan(source)
    marked = _marked(source.scene if isinstance(source, MapStore) else source, plan, highlight)
    if route:
        plan = replace(plan, camera_paths=[], also_shown=route.points())
    colors = _PALETTE[[zlib.crc32(item.label.encode()) % len(_PALETTE) for item in plan.objects]]
    colors[marked] = to_rgba_array(_HIGHLIGHT)
    _draw(plan, path, colors, marked, route, {})


def draw_keyed(plan: FloorPlan, path: Path | str, colors: list[str], key: dict[str, str]) -> None:
    """Write a PNG with a colour for each object, and a key from words to colours. A label may be empty."""
    _draw(plan, path, to_rgba_array(colors), np.zeros(len(colors), bool), None, key)


def _draw(
    plan: FloorPlan, path: Path | str, colors: Floats, marked: Mask, route: Route | None, key: dict[str, str]
) -> None:
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"the picture is a PNG, so {path} should end in .png")
    figure, axes, scale = _canvas(plan)
    if key:
        swatches = [Patch(color=color, label=words) for words, color in key.items()]
        figure.legend(handles=swatches, loc="upper center", ncols=4, fontsize=15, frameon=False)
    _draw_structure(axes, plan, scale)
    _draw_footprints(axes, plan, colors, marked)
    if route:
        draw_route(axes, route)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Such a letter is drawn as a box.
        labelled = _draw_labels(figure, axes, _room_labels(plan) + _object_labels(plan, colors, marked))
        _draw_legend(axes, plan, labelled, scale)
        try:
            figure.savefig(path, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


def _marked(scene: SceneMap, plan: FloorPlan, highlight: Iterable[ObjectId]) -> Mask:
    ids = set()
    for id in highlight:
        if (item := scene.get(id)) is None:
            raise InputError(f"cannot highlight {id!r}: the map has no object with that id")
        ids.add(item.id)
    return np.array([item.id in ids for item in plan.objects], dtype=bool)


def _canvas(plan: FloorPlan) -> tuple[Figure, Axes, float]:
    """Axes in metres that fill their figure, and the pixels to a metre."""
    low, high = plan.bounds()
    scale = _LONG_SIDE / max(float((high - low).max()), _LEAST_EXTENT)
    pixels = np.maximum((high - low) * scale, _LONG_SIDE / 3).round() + 2 * _MARGIN
    figure = Figure(figsize=tuple(pixels / _DPI), dpi=_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    (left, bottom), (right, top) = (low + high - pixels / scale) / 2, (low + high + pixels / scale) / 2
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    return figure, axes, scale


def _draw_structure(axes: Axes, plan: FloorPlan, scale: float) -> None:
    # Cells are drawn larger than they are, since voxels on another grid leave gaps between them.
    for points, color, width in ((plan.floor, "#f1eee8", 3.0), (plan.walls, "#8a8f96", 1.8)):
        cells = (np.unique(np.floor(points / _STRUCTURE_CELL), axis=0) + 0.5) * _STRUCTURE_CELL
        side = width * _STRUCTURE_CELL * scale + 1
        axes.plot(*cells.T, "s", color=color, markersize=side, markeredgewidth=0, zorder=0)
    for path in plan.camera_paths:
        axes.plot(*path.T, "o--", color="#6f9bd1", linewidth=1.2, markevery=[0], markersize=8, zorder=1)


def _draw_footprints(axes: Axes, plan: FloorPlan, colors: Floats, marked: Mask) -> None:
    outlines = plan.outlines()
    fills = colors * np.where(marked[:, None], (1, 1, 1, 0.45), (1, 1, 1, 0.13))
    widths = np.where(marked, 3.0, 1.1).tolist()
    axes.add_collection(
        PolyCollection(list(outlines), facecolors=fills, edgecolors=colors, linewidths=widths)
    )
    axes.scatter(
        plan.centers[:, 0], plan.centers[:, 1], s=np.where(marked, 50, 18), c=colors, linewidths=0, zorder=3
    )


@dataclass(frozen=True)
class _Label:
    text: str
    point: Floats
    font: FontProperties
    color: Floats
    leader: Floats | None = None
    """The colour of the line to its point, if it has one."""


def _room_labels(plan: FloorPlan) -> list[_Label]:
    rooms = list(plan.rooms().items())[:_MOST_ROOMS]
    font = FontProperties(size=26 if len(rooms) <= 12 else 17, weight="bold", style="italic")
    return [_Label(_short(name), middle, font, to_rgba_array(_ROOM)[0]) for name, middle in rooms]


def _object_labels(plan: FloorPlan, colors: Floats, marked: Mask) -> list[_Label]:
    """Highlighted objects first, then the larger ones."""
    order = np.lexsort((-np.ptp(plan.corners, axis=1).sum(axis=1), ~marked))[:_MOST_LABELS]
    return [
        _Label(
            _short(plan.objects[at].label),
            plan.centers[at],
            FontProperties(size=17 if len(order) <= 60 else 13, weight="bold" if marked[at] else "normal"),
            colors[at, :3] * (1 if marked[at] else 0.55),
            colors[at],
        )
        for at in order
        if plan.objects[at].label
    ]


def _draw_labels(figure: Figure, axes: Axes, labels: list[_Label]) -> int:
    """Earlier ones choose their place first. Returns how many objects' labels found one."""
    if not labels:
        return 0
    measure = FigureCanvasAgg(figure).get_renderer().get_text_width_height_descent  # type: ignore[no-untyped-call]
    sizes = np.array([(measure(one.text, one.font, False)[0] + 6, one.font.get_size() + 4) for one in labels])
    to_metres = axes.transData.inverted().transform
    points = axes.transData.transform([label.point for label in labels])
    centers = place_labels(points, sizes, figure.bbox.padded(-_LEGEND).get_points())
    leaders, leader_colors, plates = [], [], []
    for label, size, center in zip(labels, sizes, centers, strict=True):
        if center is None:
            continue
        x, y = to_metres(center)
        if label.leader is not None:
            leaders.append(np.array([label.point, (x, y)]))
            leader_colors.append(label.leader)
        plates.append(to_metres(center + (size - 2) / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)]))
        axes.text(
            x,
            y,
            label.text,
            font=label.font,
            color=tuple(label.color),
            ha="center",
            va="center",
            parse_math=False,
            zorder=6,
        )
    axes.add_collection(LineCollection(leaders, colors=leader_colors, linewidths=0.9, zorder=4))
    axes.add_collection(PolyCollection(plates, facecolors="white", alpha=0.88, linewidths=0, zorder=5))
    return len(leaders)


def _short(label: str) -> str:
    text = " ".join(label.split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def _draw_legend(axes: Axes, plan: FloorPlan, labelled: int, scale: float) -> None:
    roughly = 250 / scale
    decade = 10 ** np.floor(np.log10(roughly))
    metres = max(step * decade for step in (1, 2, 5) if step * decade <= roughly * 1.001)
    in_pixels = IdentityTransform()
    axes.add_artist(Rectangle((20, 14), metres * scale, 5, color="black", transform=in_pixels))
    bar = f"{metres:g} m" + " (a guess)" * plan.scale_is_guessed
    notes = [bar, f"{len(plan.objects):,} object{'s' * (len(plan.objects) != 1)}"]
    notes += [f"{labelled} labelled"] * (labelled < len(plan.objects))
    notes += ["dark: the costmap    orange: mapped, and in the robot's way"] * bool(len(plan.also_shown))
    notes += ["dashed: the camera's path"] * bool(plan.camera_paths)
    axes.text(28 + metres * scale, 11, "    ".join(notes), size=15, transform=in_pixels)
