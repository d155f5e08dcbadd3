"""`qsr log`, `qsr diff` and `qsr undo`: a map's past."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.errors import MapError

if TYPE_CHECKING:
    from qsr.scene.events import Event
    from qsr.scene.history import History

MapFolder = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder.")]
Everything = Annotated[bool, typer.Option("--all", help="List the mapper's refinements too.")]
_MOMENT = "A revision, or a time: today, yesterday, 2h, 14:30, 2030-01-31T14:30."


def log(
    path: MapFolder,
    id: Annotated[str | None, typer.Option("--object", metavar="ID", help="Only this object.")] = None,
    since: Annotated[str, typer.Option(metavar="WHEN", help=_MOMENT, show_default=False)] = "0",
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """List what has happened to a map's objects, oldest first."""
    events = _history(path).log(since, id=id)
    if as_json:
        print_json({"events": [event.to_dict() for event in events]})
        return
    _print_log(_shown(events, everything))
    _print_total(events, everything)


def diff(
    path: MapFolder,
    start: Annotated[str, typer.Argument(metavar="FROM", help=_MOMENT)],
    end: Annotated[str | None, typer.Argument(metavar="[TO]", help="The same. Without it, now.")] = None,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Show the net changes between two revisions or times."""
    difference = _history(path).diff(start, end)
    if as_json:
        events = [event.to_dict() for event in difference.events]
        print_json({"from": difference.start, "to": difference.end, "events": events})
        return
    for event in _shown(difference.events, everything):
        print(printable(_told(event)))
    _print_total(difference.events, everything, f" from revision {difference.start} to {difference.end}")


def undo(
    path: MapFolder,
    revision: Annotated[
        int | None, typer.Argument(metavar="[REVISION]", help="One operation. Without it, the last commit.")
    ] = None,
    whole: Annotated[bool, typer.Option("--batch", help="Also all that was committed with it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take back the last commit, or one revision. The undo is itself logged."""
    from qsr.scene.events import Event
    from qsr.scene.store import MapStore

    with MapStore.open(path) as store:
        events = [Event.of(change) for change in store.undo(revision, batch=whole)]
    if as_json:
        print_json({"events": [event.to_dict() for event in events]})
    else:
        _print_log(events)


def _history(path: Path) -> "History":
    from qsr.scene.store import open_map

    if (history := open_map(path).history) is None:
        raise MapError(f"{path} has no history, which is kept in a map folder's map.db")
    return history


def _shown(events: list["Event"], everything: bool) -> list["Event"]:
    return [event for event in events if everything or event.kind != "refined"]


def _print_total(events: list["Event"], everything: bool, span: str = "") -> None:
    counts = Counter(event.kind for event in events if event.kind != "frame moved")
    total = ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no changes"
    print(total + span + "; --all lists the refined" * ("refined" in counts and not everything))


def _print_log(events: list["Event"]) -> None:
    from qsr.scene.moments import clock

    # A move of the frame touches every object, and takes one line.
    for _, group in groupby(events, lambda e: (e.kind, e.time if e.kind == "frame moved" else e.revision)):
        event, *others = group
        told = _told(event)
        if event.kind == "frame moved":
            told = f"frame moved, with {len(others) + 1:,} object{'s' * bool(others)}"
        elif event.reason not in ("", event.kind):
            told += f"  [{event.reason}]"
        print(printable(f"{event.revision:>6}  {clock(event.time)}  {event.author:<7} {told}"))


def _told(event: "Event") -> str:
    item, before = event.object, event.before
    details = [f"at {_point(item.center)}"]
    if event.merged_into is not None:
        details = [f"into {event.merged_into}"]
    elif before and event.after:
        details = [
            f"{_point(before.center)} -> {_point(value)}"
            if name == "center"
            else f"{name} {getattr(before, name)!r:.60} -> {value!r:.60}"
            for name, value in event.fields.items()
            if name in ("center", "label", "room") or event.kind == "edited"
        ] or [", ".join(event.fields)]
    frame = " (in an earlier frame)" * event.old_frame
    return f"{event.kind:<9} {item.id}: {item.label}  {'; '.join(details)}{frame}"


def _point(values: Iterable[float]) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
