"""`qsr eval`: score QSR on data whose truth is known."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json

app = typer.Typer(help="Score QSR on data whose truth is known.", no_args_is_help=True)


@app.command()
def mapping(
    path: MapPath,
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="A truth.json, or a folder that holds one.")],
    as_json: AsJson = False,
) -> None:
    """Score a map's objects against the true ones."""
    from qsr.evaluation.mapping import load_truth, score_map
    from qsr.scene.store import open_map

    scores = score_map(open_map(path), load_truth(truth))
    if as_json:
        print_json(scores.to_dict())
        return
    print(
        f"{scores.map_objects} mapped; {scores.true_objects} true objects and {scores.true_fixtures} fixtures"
    )
    for name in (
        "found",
        "precision",
        "duplicates",
        "spurious",
        "retrieval",
        "fixtures_found",
        "fixtures_retrieval",
    ):
        if (rate := getattr(scores, name)) is not None:
            print(f"{name.replace('_', ' '):<19}{rate:7.1%}")
    if failed := [label for label, hit in scores.retrieved.items() if not hit]:
        print(f"not retrieved: {', '.join(failed)}")
