"""`qsr edit`, `qsr teach` and `qsr relabel`: a person corrects the map."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.scene.records import SceneObject

MapFolder = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder.")]
Triple = tuple[float, float, float] | None


def edit(
    path: MapFolder,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="As `qsr objects` lists it.")] = None,
    label: Annotated[str | None, typer.Option(help="What it is, or a name of its own.")] = None,
    description: Annotated[str | None, typer.Option(help="A sentence about it.")] = None,
    center: Annotated[Triple, typer.Option(metavar="X Y Z", help="Metres in the map's frame.")] = None,
    size: Annotated[Triple, typer.Option(metavar="X Y Z", help="The lengths of its box.")] = None,
    room: Annotated[str | None, typer.Option(help="Its room; '' for none.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the object.")] = False,
    add: Annotated[str | None, typer.Option(metavar="LABEL", help="Add an object at --center.")] = None,
    place: Annotated[bool, typer.Option("--place", help="What is added is a spot, not a thing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change, add or remove an object. The mapper leaves what you set alone."""
    from qsr.scene import corrections
    from qsr.scene.store import MapStore

    given = {"label": label, "description": description, "center": center, "size": size, "room": room}
    fields: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    if room == "":
        fields["room"] = None
    if add is not None and (id is not None or label is not None or remove or center is None):
        raise InputError("--add LABEL needs --center X Y Z, and takes no ID, --label or --remove")
    if add is None and (id is None or place):
        raise InputError("give an object's ID, or add one with --add LABEL --center X Y Z [--place]")
    if add is None and remove == bool(fields):
        raise InputError(
            "give either --remove or what to set: --label, --description, --center, --size, --room"
        )
    with MapStore.open(path) as store:
        item: SceneObject | None
        if id is None:
            verb, item = "Added", corrections.add_object(store, {"label": add, **fields}, place=place)
        elif remove:
            verb, item = "Removed", store.scene.get(id)
            corrections.remove_object(store, item.id if item else id)
        else:
            verb, item = "Changed", corrections.edit_object(store, id, fields)
    if as_json:
        print_json({"revision": store.scene.revision, "object": item and item.model_dump(mode="json")})
    elif item:
        print(f"{verb} {_named(item)}")


def teach(
    path: MapFolder,
    label: Annotated[str, typer.Argument(metavar="LABEL", help="What to call it.")],
    photo: Annotated[Path, typer.Option(metavar="FILE", help="An upright picture that the thing fills.")],
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Name the mapped object that a photo shows. Exits 1 if none clearly matches."""
    from qsr.mapping.teaching import teach_by_photo
    from qsr.scene.store import MapStore

    models = chosen_settings(settings, assignments, None).mapping.models
    with MapStore.open(path) as store:
        lesson = teach_by_photo(store, label, photo, models)
    if as_json:
        closest = [{"id": o.id, "label": o.label, "likeness": round(like, 3)} for o, like in lesson.closest]
        named = lesson.named and lesson.named.model_dump(mode="json")
        print_json({"revision": store.scene.revision, "object": named, "closest": closest})
    elif lesson.named:
        print(f"{_named(lesson.closest[0][0])} is now {printable(lesson.named.label)}")
    else:
        listed = ", ".join(f"{_named(item)} ({likeness:.2f})" for item, likeness in lesson.closest)
        print(f"No object clearly matches the photo, so nothing was changed. The closest: {listed}")
        print("Name one with 'qsr edit MAP ID --label', or add a missed one with 'qsr edit MAP --add'.")
    if not lesson.named:
        raise typer.Exit(1)


def relabel(
    path: MapFolder,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Add names to a map's vocabulary, and rename the objects that they fit best."""
    from qsr.mapping import relabelling
    from qsr.scene.store import MapStore

    chosen = chosen_settings(settings, assignments, vocabulary)
    with MapStore.open(path) as store:
        changes = relabelling.relabel(store, chosen.mapping)
    pairs = [(change.before, change.after) for change in changes if change.before and change.after]
    if as_json:
        renamed = [{"id": after.id, "from": before.label, "to": after.label} for before, after in pairs]
        print_json({"revision": store.scene.revision, "renamed": renamed})
        return
    for before, after in pairs:
        print(f"{_named(before)} is now {printable(after.label)}")
    print(f"Renamed {len(pairs)} of {len(store.scene)} objects.")


def _named(item: "SceneObject") -> str:
    return printable(f"{item.id}: {item.label}")
