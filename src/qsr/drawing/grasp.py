"""Hands on an object, seen from above and from the side, and where the robot stands. z is up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qsr.drawing.route import Route, draw_route
from qsr.errors import InputError
from qsr.geometry.arrays import Floats

_OBJECT, _GUESS, _OTHERS, _HAND = "#1769d2", "#9cc4f5", "#8b9097", "#0a8f3c"


@dataclass(frozen=True, eq=False)
class GraspPicture:
    """Points are (N, 3)."""

    title: str
    seen: Floats
    unseen: Floats
    others: Floats
    hands: Sequence[Floats]
    """The (boxes, 8, 3) corners of each, the best first."""
    along: Floats
    """The level direction that runs to the right in the view from the side."""
    route: Route | None


def draw_grasp_picture(picture: GraspPicture, path: Path | str) -> None:
    figure = Figure((13, 5), layout="constrained")
    figure.suptitle(fill(picture.title[:300], 140), parse_math=False)
    above, side, *floor = figure.subplots(1, 3 if picture.route else 2)
    _close_up(above, picture, np.eye(3)[:2], "From above")
    _close_up(side, picture, np.array([picture.along, (0, 0, 1)]), "From the side")
    figure.legend(*above.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    if picture.route:
        middle = picture.seen[:, :2].mean(axis=0)
        _frame(floor[0], middle, 2.0, "Where the robot stands")
        draw_route(floor[0], picture.route)
        floor[0].plot(*middle, "o", color=_OBJECT, zorder=4)
    try:
        figure.savefig(path, format="png", dpi=90)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _close_up(axes: Axes, picture: GraspPicture, view: Floats, title: str) -> None:
    for points, color, label in (
        (picture.others, _OTHERS, "neighbours"),
        (picture.unseen, _GUESS, "its far side, guessed"),
        (picture.seen, _OBJECT, "the object"),
    ):
        x, y = view @ points.T
        axes.scatter(x, y, s=14, color=color, label=label, linewidths=0)
    for rank, hand in enumerate(picture.hands):
        for number, box in enumerate(hand):
            outline = cv2.convexHull((box @ view.T).astype(np.float32))[:, 0]
            label = "the best grasp; the others are faint" if rank == number == 0 else ""
            axes.fill(*outline.T, color=_HAND, alpha=0.07 if rank else 0.6, label=label)
    flat = picture.seen @ view.T
    _frame(axes, flat.mean(axis=0), float(np.ptp(flat, axis=0).max()) / 2 + 0.25, title)


def _frame(axes: Axes, middle: Floats, half: float, title: str) -> None:
    x, y = middle
    axes.set(
        xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal", title=title, xlabel="metres"
    )
