"""`qsr articulate`: how a door or a drawer moves."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, print_json
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.errors import InputError


@with_recording_options
def articulate(
    map_path: Annotated[Path, typer.Argument(metavar="MAP", help="The map that has the furniture.")],
    first: Annotated[Path, typer.Argument(metavar="RECORDING", help="Of one state, or with --between both.")],
    second: Annotated[Path | None, typer.Argument(metavar="[RECORDING]", help="Of the other state.")] = None,
    between: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="FROM TO", help="The seconds into one recording during which it was moved."),
    ] = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Find the hinge or the slide of each door or drawer that was seen in two states, and store it."""
    from qsr.frames.recording import open_recording
    from qsr.mapping import articulating
    from qsr.scene.store import MapStore

    if (second is None) == (between is None) or (between and not between[0] <= between[1]):
        raise InputError("give two recordings, or one with --between FROM TO in rising order")
    settings = recording_settings(recording_flags)
    recordings = [open_recording(path, settings) for path in (first, second) if path]
    states = [list(recording) for recording in recordings]
    if between:
        frames, start = states[0], min((frame.stamp for frame in states[0]), default=0)
        states = [
            [frame for frame in frames if frame.stamp - start < between[0]],
            [frame for frame in frames if frame.stamp - start > between[1]],
        ]
    with MapStore.open(map_path) as store:
        if others := {recording.world_frame for recording in recordings} - {store.scene.frame}:
            raise InputError(
                f"the map is in the frame '{store.scene.frame}', and the poses in '{min(others)}'"
            )
        found, scene = articulating.articulate(store, *states), store.scene
    if as_json:
        print_json({"frame": scene.frame, "joints": [{"id": id, **joint.to_dict()} for id, joint in found]})
        return
    for id, joint in found:
        unowned = "Not stored, as no object there can open or take an attribute"
        print(f"{unowned if id is None else f'The {scene.objects[id].label} (id {id})'}: {joint}")
    if not found:
        print("I saw nothing that has swung or slid.")
