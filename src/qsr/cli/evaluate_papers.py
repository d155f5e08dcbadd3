"""`qsr eval points` and `qsr eval answers`: the measures that papers report, on a map of one's own."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.export import CloudPath, RecordingPath, labelled
from qsr.cli.recording_options import RecordingFlags, with_recording_options
from qsr.cli.settings_options import Assignments, SettingsFile, chosen_settings

TruthPath = Annotated[Path, typer.Argument(metavar="TRUTH", help="A truth.json, or a folder that holds one.")]


@with_recording_options
def points(
    path: MapPath,
    truth: TruthPath,
    cloud: CloudPath = None,
    recording: RecordingPath = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Score the labelled cloud point by point: mAcc and F-mIoU."""
    from qsr.errors import InputError
    from qsr.evaluation.points import score_points
    from qsr.evaluation.truth import load_truth
    from qsr.scene.store import open_map

    scene, known = open_map(path), load_truth(truth)
    if not (cloud or recording):
        raise InputError("give a --recording or a --cloud: the map's own points leave out all that it missed")
    result = labelled(scene, cloud, recording, chosen_settings(settings, assignments, None), recording_flags)
    scores = score_points(result.thinned, result.ids, result.objects, known, scene.up)
    if as_json:
        print_json(vars(scores))
        return
    print(f"{scores.points:,} points and {len(scores.classes)} classes, with the truth from {scores.truth}")
    rates = {"mAcc": scores.macc, "F-mIoU": scores.f_miou, "mIoU": scores.miou}
    for name, rate in (rates | {"instance mIoU": scores.instance_miou}).items():
        print(f"{name:<14}{rate:7.1%}")
    print(f"\n{'class':<20}{'points':>9}{'accuracy':>10}{'IoU':>8}")
    for name, each in sorted(scores.classes.items(), key=lambda pair: -pair[1]["points"]):
        print(printable(f"{name:<20}{each['points']:9,}{each['accuracy']:10.1%}{each['iou']:8.1%}"))


def answers(
    path: MapPath,
    truth: TruthPath,
    questions: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Lines of text and targets; else made from TRUTH.")
    ] = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score a map's answers by their boxes: Acc@0.25, Acc@0.5, Recall@10 and MRR."""
    from qsr.evaluation.answers import make_questions, read_questions, score_answers
    from qsr.evaluation.truth import load_truth
    from qsr.scene.store import open_map

    scene, known = open_map(path), load_truth(truth)
    asked = read_questions(questions, known) if questions else make_questions(known)
    scores = score_answers(scene, asked, chosen_settings(settings, assignments, None).grounder())
    if as_json:
        print_json(scores)
        return
    columns = {"acc_25": "Acc@0.25", "acc_50": "Acc@0.5", "recall_10": "Recall@10", "mrr": "MRR"}
    print(f"{'':<14}questions" + "".join(f"{title:>11}" for title in columns.values()))
    for tag, rates in [("all", scores), *scores["tags"].items()]:
        print(printable(f"{tag:<14}{rates['questions']:9}" + "".join(f"{rates[k]:11.1%}" for k in columns)))
