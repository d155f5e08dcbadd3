"""A labelled picture of a map from above."""

import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.transforms import IdentityTransform

from qsr.drawing.floor_plan import FloorPlan, floor_plan
from qsr.drawing.label_layout import place_labels
from qsr.errors import InputError
from qsr.geometry.arrays import Floats, Mask
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore

_DPI = 72  # A point is then a pixel.
_LONG_SIDE, _MARGIN, _LEGEND = 1300, 130, 30
_LEAST_EXTENT = 2.0
_MOST_LABELS, _LONGEST_LABEL = 300, 32
_STRUCTURE_CELL = 0.05
_HIGHLIGHT = "#e6002e"
_PALETTE = np.array([colormaps["tab10"](at) for at in (0, 1, 2, 4, 5, 6, 8, 9)])  # Red is for highlights.


def draw_top_down(
    source: MapStore | SceneMap, path: Path | str, *, highlight: Iterable[ObjectId] = ()
) -> None:
    """Write a PNG. A store adds its walls, floor and camera path; `highlight` marks those ids in red."""
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"the picture is a PNG, so {path} should end in .png")
    plan = floor_plan(source)
    marked = _marked(source.scene if isinstance(source, MapStore) else source, plan, highlight)
    figure, axes, scale = _canvas(plan)
    colors = _PALETTE[[zlib.crc32(item.label.encode()) % len(_PALETTE) for item in plan.objects]]
    colors[marked] = to_rgba_array(_HIGHLIGHT)
    _draw_structure(axes, plan, scale)
    _draw_footprints(axes, plan, colors, marked)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Such a letter is drawn as a box.
        labelled = _draw_labels(figure, axes, plan, colors, marked)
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


def _draw_labels(figure: Figure, axes: Axes, plan: FloorPlan, colors: Floats, marked: Mask) -> int:
    """Highlighted objects first, then the larger ones. Returns how many found room."""
    order = np.lexsort((-np.ptp(plan.corners, axis=1).sum(axis=1), ~marked))[:_MOST_LABELS]
    if not len(order):
        return 0
    font_size = 17 if len(order) <= 60 else 13
    fonts = [FontProperties(size=font_size, weight="bold" if marked[at] else "normal") for at in order]
    texts = [_short(plan.objects[at].label) for at in order]
    measure = FigureCanvasAgg(figure).get_renderer().get_text_width_height_descent  # type: ignore[no-untyped-call]
    sizes = np.array(
        [(measure(t, f, False)[0] + 6, font_size + 4) for t, f in zip(texts, fonts, strict=True)]
    )
    to_metres = axes.transData.inverted().transform
    centers = place_labels(
        axes.transData.transform(plan.centers[order]), sizes, figure.bbox.padded(-_LEGEND).get_points()
    )
    placed = [(rank, center) for rank, center in enumerate(centers) if center is not None]
    leaders, plates = [], []
    for rank, center in placed:
        leaders.append([plan.centers[order[rank]], to_metres(center)])
        plates.append(to_metres(center + (sizes[rank] - 2) / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)]))
        shade = _HIGHLIGHT if marked[order[rank]] else tuple(colors[order[rank], :3] * 0.55)
        x, y = to_metres(center)
        axes.text(
            x,
            y,
            texts[rank],
            font=fonts[rank],
            color=shade,
            ha="center",
            va="center",
            parse_math=False,
            zorder=6,
        )
    leader_colors = colors[[order[rank] for rank, _ in placed]]
    axes.add_collection(LineCollection(leaders, colors=leader_colors, linewidths=0.9, zorder=4))
    axes.add_collection(PolyCollection(plates, facecolors="white", alpha=0.88, linewidths=0, zorder=5))
    return len(placed)


def _short(label: str) -> str:
    text = " ".join(label.split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def _draw_legend(axes: Axes, plan: FloorPlan, labelled: int, scale: float) -> None:
    roughly = 250 / scale
    decade = 10 ** np.floor(np.log10(roughly))
    metres = max(step * decade for step in (1, 2, 5) if step * decade <= roughly * 1.001)
    in_pixels = IdentityTransform()
    axes.add_artist(Rectangle((20, 14), metres * scale, 5, color="black", transform=in_pixels))
    notes = [f"{metres:g} m", f"{len(plan.objects):,} object{'s' * (len(plan.objects) != 1)}"]
    notes += [f"{labelled} labelled"] * (labelled < len(plan.objects))
    notes += ["dashed: the camera's path"] * bool(plan.camera_paths)
    axes.text(28 + metres * scale, 11, "    ".join(notes), size=15, transform=in_pixels)
