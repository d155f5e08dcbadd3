"""`qsr scale`: put a map from a video or photos into metres."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.settings_options import Assignments, SettingsFile, chosen_settings
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.scene.records import SceneObject
    from qsr.scene.scene_map import SceneMap
    from qsr.settings import Settings


def scale(
    path: MapPath,
    what: Annotated[
        str | None, typer.Argument(metavar="[OBJECT]", help='An id, or a phrase such as "the dining table".')
    ] = None,
    height: Annotated[float | None, typer.Option(metavar="METRES", help="Its true height.")] = None,
    length: Annotated[float | None, typer.Option(metavar="METRES", help="Its longest level side.")] = None,
    factor: Annotated[
        float | None, typer.Option(help="Without an object: a true distance over the same one in the map.")
    ] = None,
    as_json: AsJson = False,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Set the scale of a map from a video, photos or COLMAP, by one length that you know."""
    from qsr.cli.mapping import draw_beside
    from qsr.mapping.scaling import set_scale
    from qsr.scene.store import MapStore

    if [height, length, factor].count(None) != 2 or (what is None) == (factor is None):
        raise InputError("give an OBJECT with its --height or its --length, or else only --factor")
    if what is None:
        with MapStore.open(path) as store:
            set_scale(store, factor := factor or 0)
    else:
        chosen = chosen_settings(settings, assignments, None)
        factor = scale_by_object(path, what, height or length or 0, chosen, height=height is not None)
    draw_beside(path)
    if as_json:
        print_json({"map": str(path), "factor": factor})
    else:
        print(f"Every length in {path} is now {factor:.3f} times what it was, and in metres.")


def scale_by_object(path: Path, what: str, metres: float, settings: "Settings", *, height: bool) -> float:
    """Returns the factor."""
    from qsr.mapping.scaling import extent, set_scale
    from qsr.scene.store import MapStore

    with MapStore.open(path) as store:
        item = store.scene.get(what) or _the_one(store.scene, what, settings)
        set_scale(store, factor := metres / extent(store.scene, item, height=height))
    return factor


def _the_one(scene: "SceneMap", phrase: str, settings: "Settings") -> "SceneObject":
    answer = settings.grounder().ask(scene, phrase)
    if answer.status == "found" and len(answer.matches) == 1:
        return scene.objects[answer.matches[0].id]
    choices = ", ".join(f"{match.id} ({match.label})" for match in answer.matches[:8])
    advice = f"the ids that may fit are {choices}" if choices else "'qsr objects' lists the ids"
    raise InputError(
        printable(f"{phrase!r:.80} is not one object of the map, so run 'qsr scale' with an id; {advice}")
    )
