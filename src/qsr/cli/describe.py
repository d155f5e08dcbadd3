"""`qsr describe`: captions and corrected labels from a vision-language model."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable, progress_bar
from qsr.cli.settings_options import (
    Assignments,
    LlmModel,
    LlmUrl,
    SettingsFile,
    chosen_settings,
    require_endpoint,
    vlm_assignments,
)
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.mapping.captioning import Report


def describe(
    path: MapPath,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID ...]", help="Only these objects.", show_default=False)
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A model to run here: hub name or folder. By default SmolVLM-500M."
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N objects.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also those that this model has done.")] = False,
    as_json: AsJson = False,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
) -> None:
    """Describe objects and correct their labels with a vision-language model. A second run resumes."""
    from qsr.mapping.captioning import Captioner
    from qsr.scene.store import MapStore

    given = vlm_assignments("mapping.captions", model, llm_url, llm_model)
    chosen = chosen_settings(settings, [*(assignments or ()), *given], None).mapping
    require_endpoint(chosen.captions, llm_model)
    with MapStore.open(path) as store:
        captioner = Captioner(store, chosen)
        due = captioner.due(ids or None, again=again)
        if not (due or captioner.due(ids or None, again=True)):
            raise InputError(
                "there is nothing to describe: an object needs two stored views, which 'qsr map' keeps, "
                "and a label or description that is not pinned"
            )
        with progress_bar("Describing", len(due[:limit])) as advance:
            report = captioner.describe(due[:limit], advance)
        report.remaining = len(due) - report.objects
    _print(report, captioner.model, as_json)


def _print(report: "Report", model: str, as_json: bool) -> None:
    changes = [
        {"id": new.id, "label": new.label, "old_label": old.label, "description": new.description}
        for change in report.changes
        if (old := change.before) and (new := change.after)
    ]
    if report.failures:
        cause = printable(report.last_failure)
        print(f"{report.failures} of {report.requests} requests failed; the last: {cause}", file=sys.stderr)
    if as_json:
        print_json({"model": model, **vars(report), "changes": changes})
        return
    for change in changes:
        was = f" (was {change['old_label']})" * (change["old_label"] != change["label"])
        print(printable(f"{change['id']!s:>6}  {change['label']}{was}: {change['description']}"))
    print(f"Looked at {report.objects} objects and changed {len(changes)}; {report.remaining} remain.")
