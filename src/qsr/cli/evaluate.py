"""`qsr eval`: score QSR on data whose truth is known."""

import json
from contextlib import nullcontext
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable, progress_bar
from qsr.cli.evaluate_papers import TruthPath, answers, points
from qsr.cli.settings_options import (
    Assignments,
    LlmMode,
    LlmModel,
    LlmUrl,
    SettingsFile,
    VocabularyFiles,
    chosen_settings,
)

app = typer.Typer(help="Score QSR on data whose truth is known.", no_args_is_help=True)
app.command()(points)
app.command()(answers)

_RATES = ("accuracy", "strict_accuracy", "accuracy_with_answer", "accuracy_without_answer", "false_refusals")


class Split(str, Enum):
    test = "test"
    train = "train"
    all = "all"


class Labels(str, Enum):
    true = "true"
    predicted = "predicted"


@app.command()
def mapping(
    path: MapPath,
    truth: TruthPath,
    draw: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the mistakes from above.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a map's objects against the true ones."""
    from qsr.evaluation.mapping import load_truth, score_map
    from qsr.evaluation.mistakes import count_kinds, draw_mistakes, find_mistakes
    from qsr.scene.store import open_map

    scene, known = open_map(path), load_truth(truth)
    scores = score_map(scene, known)
    findings = find_mistakes(scene, known, scores)
    if draw:
        draw_mistakes(scene, findings, draw.expanduser())
    if as_json:
        print_json(scores.to_dict() | {"mistakes": count_kinds(findings)})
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
    print(", ".join(f"{count} {kind}" for kind, count in count_kinds(findings).items()))
    if failed := [label for label, hit in scores.retrieved.items() if not hit]:
        print(f"not retrieved: {', '.join(failed)}")


@app.command()
def changes(
    before: Annotated[
        Path, typer.Argument(metavar="BEFORE", help="A copy of the map after the first visit.")
    ],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="That map, continued with the second.")],
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="The first visit's truth.json or folder.")],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="The second's, with the same ids.")],
    as_json: AsJson = False,
) -> None:
    """Score how a map followed what was removed and moved between two visits."""
    from qsr.errors import InputError
    from qsr.evaluation.changes import score_changes
    from qsr.evaluation.truth import load_truth
    from qsr.scene.store import open_map

    maps, truths = (open_map(before), open_map(after)), (load_truth(first), load_truth(second))
    if before.expanduser().samefile(after.expanduser()):
        raise InputError("BEFORE and AFTER are one map; copy it before 'qsr map --resume' continues it")
    scores = score_changes(*maps, *truths)
    scored, total = scores.removed + scores.moved + scores.unchanged, len(truths[0].objects)
    if not scored:
        raise InputError(f"no object of {before} matches one of {first}; are they in the same frame?")
    counts, rates = vars(scores), scores.rates()
    if as_json:
        print_json({"true_objects": total, "scored": scored, "counts": counts, "rates": rates})
        return
    print(f"{scored} of the first visit's {total} true objects are scored")
    changed = {
        "changed": scores.removed + scores.moved,
        "changed_right": scores.removed_right + scores.moved_right,
    }
    counts = counts | changed
    for name, rate in rates.items():
        share = "" if rate is None else f"{rate:.1%}"
        print(f"{name.replace('_', ' '):<16}{share:>7}  {counts[name]} of {counts[name.partition('_')[0]]}")


@app.command()
def grounding(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Holds scenes.jsonl and queries.jsonl.")],
    split: Annotated[Split, typer.Option(help="'test' is all that is not tagged 'train'.")] = Split.test,
    labels: Annotated[Labels, typer.Option(help="Ask about 'label' or 'predicted_label'.")] = Labels.true,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only N questions, evenly spread.")] = None,
    errors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write wrong and refused answers, as JSON Lines.")
    ] = None,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    llm_mode: LlmMode = None,
) -> None:
    """Score the answers to questions whose targets are known."""
    from qsr.evaluation.grounding import load_questions, score_grounding

    chosen = chosen_settings(
        settings, assignments, vocabulary, llm_url=llm_url, llm_model=llm_model, llm_mode=llm_mode
    )
    scenes = load_questions(folder, split=split.value, labels=labels.value, limit=limit)
    # Opened first, so that a bad path does not cost a whole run.
    with errors.expanduser().open("w", encoding="utf-8") if errors else nullcontext() as file:
        with progress_bar("Asking", sum(len(group.questions) for group in scenes)) as advance:
            scores = score_grounding(scenes, chosen.grounder(), on_answer=advance)
        if file:
            file.writelines(f"{json.dumps(outcome.to_dict())}\n" for outcome in scores.errors)
    (print_json if as_json else _print_grounding)(scores.to_dict())


def _print_grounding(scores: dict[str, Any]) -> None:
    print(f"{scores['questions']} questions about {scores['scenes']} scenes;", end=" ")
    print(f"{scores['without_answer']} have no answer")
    for name in _RATES:
        if scores[name] is not None:
            print(f"{name.replace('_', ' '):<24}{scores[name]:7.1%}")
    print(", ".join(f"{count} {status}" for status, count in scores["statuses"].items()))
    print(f"p50 {scores['p50_ms']:.1f} ms, p95 {scores['p95_ms']:.1f} ms")
    if scores["llm_failures"]:
        print(f"The LLM failed on {scores['llm_failures']}, whose built-in answers were scored.")
    if scores["tags"]:
        print(f"\n{'tag':<22}questions  accuracy  false refusals")
    for tag, rates in scores["tags"].items():
        refusals = "" if rates["false_refusals"] is None else f"{rates['false_refusals']:16.1%}"
        print(printable(f"{tag:<22}{rates['questions']:9}{rates['accuracy']:10.1%}{refusals}"))
