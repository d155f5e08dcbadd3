"""`qsr train`, and `qsr eval scenelm` for what it makes."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable, progress_bar
from qsr.cli.settings_options import (
    Assignments,
    LlmModel,
    LlmUrl,
    SettingsFile,
    chosen_settings,
    require_endpoint,
    vlm_assignments,
)
from qsr.errors import InputError, ModelError
from qsr.learning.settings import TrainingSettings

if TYPE_CHECKING:
    from qsr.learning.checkpoints import Progress

app = typer.Typer(help="Train a model.", no_args_is_help=True)

Model = Annotated[str | None, typer.Option(metavar="NAME", help="A model to run here: hub name or folder.")]
_REPORT_SECONDS = 10
_USUAL = TrainingSettings()


@app.command("scenelm")
def train_scenelm(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Folders from 'qsr oval'.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The new model's folder.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to start from.")] = _USUAL.model,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Optimiser steps.")] = _USUAL.steps,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, metavar="N", help="Or fewer, to fit this time.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Examples in a step.")] = _USUAL.batch,
    learning_rate: Annotated[float, typer.Option(min=1e-8, max=1, metavar="X")] = _USUAL.learning_rate,
    rank: Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Of LoRA.")] = _USUAL.rank,
    add_only: Annotated[bool, typer.Option("--add-only", help="Leave EDIT and REMOVE out.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = _USUAL.seed,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Fine-tune a vision-language model to write the map. A second run goes on from the checkpoint."""
    models = chosen_settings(settings, assignments, None).mapping.models
    training = TrainingSettings(model, steps, minutes, batch, learning_rate, rank, add_only, seed)
    from qsr.learning import finetune

    reported = -_REPORT_SECONDS * 1.0

    def report(progress: "Progress", done: float) -> None:
        nonlocal reported
        if progress.seconds - reported >= _REPORT_SECONDS:
            reported = progress.seconds
            print(f"{done:4.0%}  step {len(progress.losses)}  loss {_recent_loss(progress)}", file=sys.stderr)

    progress = finetune.train_scenelm(datasets, output, training, models, report)
    count, loss, seconds = len(progress.losses), _recent_loss(progress), round(progress.seconds, 1)
    if as_json:
        print_json({"model": str(output), "steps": count, "loss": loss, "seconds": seconds})
    else:
        print(f"Trained for {count} steps in {seconds} s, to a loss of {loss}; see {output / 'loss.png'}")
        print(f"Use it with: qsr map RECORDING -o MAP --updater scenelm --model {output}")


def _recent_loss(progress: "Progress") -> float:
    recent = progress.losses[-20:]
    return round(sum(recent) / len(recent), 3)


def evaluate_scenelm(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A folder from 'qsr oval'.")],
    model: Model = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only N examples, evenly spread.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Examples at once, for a local model.")] = 1,
    unconstrained: Annotated[bool, typer.Option("--unconstrained", help="Let it write anything.")] = False,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score a vision-language model's ADD, EDIT and REMOVE on repair problems."""
    from qsr.learning.examples import read_examples
    from qsr.learning.scoring import OPERATIONS, score_model
    from qsr.models.vlm import open_vlm

    given = vlm_assignments("mapping.scenelm", model, llm_url, llm_model)
    chosen = chosen_settings(settings, [*(assignments or ()), *given], None).mapping
    require_endpoint(chosen.scenelm, llm_model)
    if not (examples := read_examples(dataset)):
        raise InputError(f"{dataset} has no examples")
    examples = examples[:: max(1, len(examples) // (limit or len(examples)))][:limit]
    vlm = open_vlm(chosen.scenelm, chosen.models)
    with progress_bar("Asking", len(examples)) as advance:
        scores = score_model(vlm, examples, constrained=not unconstrained, batch=batch, on_example=advance)
    if chosen.scenelm.llm_url and not (scores.counts["valid"] or scores.counts["truncated"]):
        raise ModelError(f"the endpoint gave no usable reply: {scores.last_failure}")
    summary = scores.summary()
    if as_json:
        print_json({"model": chosen.scenelm.name, **summary})
        return
    print(f"{summary['examples']} examples, {summary['seconds_each']} s each")
    print(_rates({name: summary[name] for name in ("valid", "repeating", "truncated")}))
    for name in (*OPERATIONS, "removed"):
        print(printable(f"{name:8}{_rates(summary[name])}"))


def _rates(rates: dict[str, float | None]) -> str:
    return ", ".join(f"{name} {'-' if rate is None else f'{rate:.1%}'}" for name, rate in rates.items())
