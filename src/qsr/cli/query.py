"""`qsr query`: ask a map about its objects."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.errors import InputError

_SHOWN = 10


def query(
    path: MapPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help='The question, in quotes: "the red mug".')],
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    as_json: AsJson = False,
    viewpoint: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="Where you are; of equal matches the nearest comes first."),
    ] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="ID ...", help="Consider only these objects.")
    ] = None,
    vocabulary: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A CSV file of your own names and synonyms.")
    ] = None,
) -> None:
    """Find objects by name, synonym, kind or colour."""
    from qsr.grounding.grounder import Grounder
    from qsr.scene.store import open_map
    from qsr.scene.vocabulary import load_vocabulary

    # An option takes a fixed number of values, so the later ids of "--among 3 7" arrive as arguments.
    if more_ids and not among:
        raise InputError(f'put the question in quotes: "{" ".join([text, *more_ids])}"')
    ids = [*among, *(more_ids or ())] if among else None
    grounder = Grounder(load_vocabulary(vocabulary or ()))
    answer = grounder.ask(open_map(path), text, viewpoint=viewpoint, among=ids)
    if as_json:
        print_json(answer.to_dict())
        return
    print(printable(f"{answer.status}: {answer.text}"))
    for match in answer.matches[:_SHOWN]:
        position = " ".join(f"{value:6.2f}" for value in match.center)
        print(printable(f"{match.id!s:>6}  {match.score:.2f}  {position}  {match.reason}"))
    if len(answer.matches) > _SHOWN:
        print(f"and {len(answer.matches) - _SHOWN:,} more, which --json lists")
