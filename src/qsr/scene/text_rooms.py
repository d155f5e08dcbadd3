"""From a changed `# Room:` heading of `scene.md` to the renaming of that room."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from qsr.errors import InputError
from qsr.scene.operations import Operation
from qsr.scene.records import SceneObject
from qsr.scene.renaming import checked_room_name, room_renaming
from qsr.scene.scene_text import RoomHeading


def changed_headings(
    headings: Sequence[RoomHeading], original: Mapping[str, SceneObject]
) -> dict[str, RoomHeading]:
    """By the room's name in `original`. A heading stands for the room that most of its entries were in."""
    changed: dict[str, RoomHeading] = {}
    unchanged = set()
    for heading in headings:
        rooms = [original[key].room for key in heading.keys if key in original]
        if heading.name in rooms or not rooms:
            unchanged.add(heading.name)
        elif old := _commonest(rooms):
            changed.setdefault(old, heading)
    # A second heading within a room renames nothing.
    return {old: heading for old, heading in changed.items() if old not in unchanged}


def rename_operations(
    renames: Mapping[str, RoomHeading],
    original: Mapping[str, SceneObject],
    present: Mapping[str, SceneObject],
    reason: str,
) -> list[Operation]:
    """A room is followed by its objects, since the mapper may have renamed it while the person typed."""
    members = defaultdict(list)
    for item in present.values():
        if item.room:
            members[item.room].append(item)
    wanted = {}
    for old, heading in renames.items():
        stayed = (present[key] for key, item in original.items() if item.room == old and key in present)
        if room := _commonest(item.room for item in stayed):
            wanted[room] = heading
    taken = [room for room in members if room not in wanted]
    operations = []
    for room, heading in wanted.items():
        try:
            taken.append(checked_room_name(heading.name, taken))
        except InputError as error:
            raise InputError(f"line {heading.line}: {error}") from None
        operations += room_renaming(members[room], taken[-1], reason)
    return operations


def _commonest(rooms: Iterable[str | None]) -> str | None:
    return next((room for room, _ in Counter(rooms).most_common(1)), None)
