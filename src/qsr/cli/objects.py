"""`qsr objects`: list what a map holds."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from qsr.cli.common import AsJson, MapPath, print_json, printable

if TYPE_CHECKING:
    from qsr.scene.scene_map import SceneMap


def objects(path: MapPath, as_json: AsJson = False) -> None:
    """List the objects of a map."""
    from qsr.scene.store import open_map

    scene = open_map(path)
    if as_json:
        records = [item.model_dump() for item in scene]
        scale = {} if scene.scale == "measured" else {"scale": scene.scale}
        print_json(
            {"frame": scene.frame, "up": scene.up, **scale, "revision": scene.revision, "objects": records}
        )
    else:
        _print_table(scene)


def _print_table(scene: "SceneMap") -> None:
    # Padded by hand: one line an object suits grep, and a rich table of a large map takes minutes.
    from rich.cells import cell_len

    rows = [("id", "label", "center (m)", "size (m)", "room", "description")]
    for item in scene:
        texts = map(printable, (str(item.id), item.label, item.room or "", item.description))
        id, label, room, description = texts
        rows.append((id, label, _metres(item.center, " "), _metres(item.size or (), " x"), room, description))
    shown = [index for index in range(len(rows[0])) if any(row[index] for row in rows[1:])]
    widths = {index: min(40, max(cell_len(row[index]) for row in rows)) for index in shown}
    for row in rows if shown else ():
        print("  ".join(row[i] + " " * (width - cell_len(row[i])) for i, width in widths.items()).rstrip())
    count = f"{len(scene)} object{'s' * (len(scene) != 1)}"
    print(f"{count} in frame {printable(scene.frame)}, revision {scene.revision}")
    if scene.scale == "guessed":
        print(f"Lengths are not true metres: {scene.problem}.")


def _metres(values: Iterable[float], between: str) -> str:
    return between.join(f"{value:5.2f}" for value in values)
