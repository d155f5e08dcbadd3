"""`qsr go`, `do`, `explore` and `stop`. ROS is imported when one runs, so that `qsr --help` stays quick."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.errors import InputError, QsrError

if TYPE_CHECKING:
    from qsr_ros.remote import Remote

Namespace = Annotated[str, typer.Option(help="The robot's ROS namespace.", show_default=False)]
Seconds = Annotated[
    float, typer.Option(min=0, help="The budget; without one, robot.search_seconds.", show_default=False)
]

_NOT_DONE, _INTERRUPTED = 3, 130
_MOST_CHOICES = 20


def go(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]", help="What to go to: the red mug.")
    ] = None,
    id: Annotated[str, typer.Option(help="An object's id, in place of a text.", show_default=False)] = "",
    search: Annotated[bool, typer.Option("--search", help="Look for it if it is not in the map.")] = False,
    seconds: Seconds = 0,
    namespace: Namespace = "",
    as_json: AsJson = False,
) -> None:
    """Send a running robot to an object. Ctrl-C stops it."""
    text = " ".join(words or ())
    if bool(text.strip()) == bool(id):
        raise InputError("say where to go, as in: qsr go the red mug; or give --id")
    with closing(_connect(namespace)) as remote:
        result = remote.go_to(text=text, id=id, search=search, seconds=float(seconds))
        _show(result, as_json)
        if result["status"] == "ambiguous" and not as_json and (chosen := _choose(result["matches"])):
            result = remote.go_to(id=chosen, search=search, seconds=float(seconds))
            _show(result, as_json)
    _exit(remote, done=result["status"] == "arrived")


def do(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to do: put the mug on the table.")],
    execute: Annotated[bool, typer.Option("--execute", help="Carry the plan out.")] = False,
    ask: Annotated[bool, typer.Option("--ask", help="Show the plan, and carry that out on a yes.")] = False,
    among: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="An object that is meant, where several fit. Repeat it."),
    ] = None,
    viewpoint: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help='Where you are, for "bring me".'),
    ] = None,
    heading: Annotated[
        float | None, typer.Option(metavar="YAW", help='The way you face, in radians, for "on my left".')
    ] = None,
    namespace: Namespace = "",
    as_json: AsJson = False,
) -> None:
    """Show a running robot's plan for a task. It moves only with --execute or --ask. Ctrl-C stops it."""
    if heading is not None and viewpoint is None:
        raise InputError("--heading needs --viewpoint")
    if ask and as_json:
        raise InputError("--ask needs a person, so it does not go with --json")
    text, ids = " ".join(words), list(among or ())
    pose = (*(viewpoint or ()), *(() if heading is None else (heading,)))
    with closing(_connect(namespace)) as remote:
        while True:
            _show_task(result := remote.do_task(text, ids, pose, execute=execute and not ask), as_json)
            if result["status"] != "ambiguous" or as_json or not (chosen := _choose(result["matches"])):
                break
            rivals = {match["id"] for match in result["matches"]}
            ids = [*(id for id in ids if id not in rivals), chosen]
        if ask and result["status"] == "planned" and _answer("Carry it out? [y/N] ").lower() in ("y", "yes"):
            _show_task(result := remote.do_task(text, ids, pose, execute=True, as_shown=True), as_json)
    _exit(remote, done=result["status"] in ("planned", "done"))


def explore(seconds: Seconds = 0, namespace: Namespace = "", as_json: AsJson = False) -> None:
    """Have a running robot map all that it can reach. Ctrl-C stops it."""
    with closing(_connect(namespace)) as remote:
        _show(result := remote.explore(float(seconds)), as_json)
    _exit(remote, done=result["status"] in ("explored", "out_of_time"))


def stop(namespace: Namespace = "", as_json: AsJson = False) -> None:
    """End whatever `go`, `do` or `explore` began on a running robot."""
    with closing(_connect(namespace)) as remote:
        _show(result := remote.stop(), as_json)
    _exit(remote, done=result["status"] == "stopped")


def _connect(namespace: str) -> "Remote":
    try:
        from qsr_ros.remote import Remote
    except ImportError as error:
        raise QsrError(
            f"this command needs ROS ({error}); source the workspace's install/setup.bash"
        ) from None
    return Remote(namespace)


def _show(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(printable(f"{result['status']}: {result['text']}"), flush=True)


def _show_task(result: dict[str, Any], as_json: bool) -> None:
    _show(result, as_json)
    lines = [f"also: {objection}" for objection in result["objections"][1:]]
    if result["status"] in ("planned", "bad_request", "arm_absent"):  # A run has printed its plan.
        lines += [f"{n}. {step['action']}: {step['text']}" for n, step in enumerate(result["steps"], 1)]
    for line in () if as_json else (*lines, *(f"not checked: {note}" for note in result["unchecked"])):
        print(printable(line), flush=True)


def _answer(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip() if sys.stdin else ""


def _choose(matches: list[dict[str, Any]]) -> str | None:
    choices = {str(number): match for number, match in enumerate(matches[:_MOST_CHOICES], 1)}
    for number, match in choices.items():
        x, y, _ = match["center"]
        print(
            printable(f"{number:>3})  id {match['id']:<4} {x:6.2f} {y:6.2f}  {match['reason']}"), flush=True
        )
    while line := _answer(f"Which? 1 to {len(choices)}, or an empty line for none: "):
        if line in choices:
            return str(choices[line]["id"])
    return None


def _exit(remote: "Remote", *, done: bool) -> None:
    if not done:
        raise typer.Exit(_INTERRUPTED if remote.interrupted else _NOT_DONE)
