"""Arguments and printing that several commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
MapPath = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder, or a scene.md.")]


def print_json(result: object) -> None:
    print(json.dumps(result))


def printable(text: str) -> str:
    """Line breaks and terminal escapes are shown, not obeyed."""
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step. A log file gets a line for each quarter."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, total=total)

        def advance() -> None:
            progress.advance(task)
            done = int(progress.tasks[0].completed)
            if done == total:
                progress.update(task, description="Finishing")
            if not console.is_terminal and 4 * done % total < 4:
                print(f"{title}: {done} of {total}", file=sys.stderr)

        yield advance
