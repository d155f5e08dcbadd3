"""`qsr rooms`: list a map's rooms, or rename one."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable

if TYPE_CHECKING:
    from qsr.scene.scene_map import SceneMap

Rename = Annotated[tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Give a room your own name.")]
Update = Annotated[bool, typer.Option("--update", help="First find the rooms again from the stored walls.")]


def rooms(path: MapPath, rename: Rename = None, update: Update = False, as_json: AsJson = False) -> None:
    """List the rooms of a map, or rename one."""
    from qsr.mapping.rooms import rename_operations, room_operations
    from qsr.scene.operations import PERSON
    from qsr.scene.store import MapStore, open_map

    if rename or update:
        with MapStore.open(path) as store:
            if update:
                store.commit(room_operations(store), author="rooms")
            if rename:
                store.commit(rename_operations(store.scene, *rename), author=PERSON)
    _print_rooms(open_map(path), as_json)


def _print_rooms(scene: "SceneMap", as_json: bool) -> None:
    from qsr.mapping.rooms import FLOOR, objects_by_room

    records, lines = [], []
    for name, members in objects_by_room(scene).items():
        floor = Counter(item.attributes.get(FLOOR) for item in members).most_common(1)[0][0]
        records.append({"name": name, "floor": floor, "objects": [item.id for item in members]})
        by_size = sorted(members, key=lambda item: -sum(item.size or ()))
        largest = ", ".join(list(dict.fromkeys(item.label for item in by_size))[:4])
        where = f"{name}, floor {floor}" if floor else name
        lines.append(f"{where}: {len(members)} object{'s' * (len(members) != 1)} ({largest})")
    outside = [item.id for item in scene if not item.room]
    if as_json:
        print_json({"rooms": records, "outside": outside})
        return
    lines += [f"in no room: {len(outside)}"] * bool(lines and outside)
    print("\n".join(map(printable, lines)) or "This map has no rooms.")
