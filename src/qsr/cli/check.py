"""`qsr check`: what a recording holds, and what is wrong with it."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.errors import RecordingError

if TYPE_CHECKING:
    from qsr.frames.check import Report


@with_recording_options
def check(
    path: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A ROS bag, or a folder of RGB-D frames.")
    ],
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Say what a recording holds, and what is wrong with it."""
    from qsr.frames.check import Report, check_recording
    from qsr.frames.recording import open_recording

    settings = recording_settings(recording_flags)
    try:
        report = check_recording(open_recording(path, settings))
    except RecordingError as error:
        if as_json:
            _print_json(Report(path, problems=[str(error)]))
        raise
    if as_json:
        _print_json(report)
    else:
        _print_text(report)
    sys.stdout.flush()
    report.require_ok()


def _print_json(report: "Report") -> None:
    print_json({"ok": not report.problems, **asdict(report), "path": str(report.path)})


def _print_text(report: "Report") -> None:
    rows = {
        "format": report.format,
        "frames": f"{report.frames} over {report.duration:.1f} s",
        **report.details,
    }
    if camera := report.camera:
        rows["camera"] = (
            f"{camera.width}x{camera.height}, fx {camera.fx:.1f}, fy {camera.fy:.1f}, "
            f"cx {camera.cx:.1f}, cy {camera.cy:.1f}"
        )
    if report.median_depth is not None:
        rows["median depth"] = f"{report.median_depth:.2f} m"
    if report.view_agreement is not None:
        rows["views agree"] = f"{report.view_agreement:.0%}"
    if len(report.cameras) > 1:
        for number, (source, found) in enumerate(report.cameras.items(), 1):
            agree = "" if found.view_agreement is None else f", views agree {found.view_agreement:.0%}"
            rows[f"camera {number}"] = f"{source}: {found.frames} frames{agree}"
    if not report.problems:
        rows["up"] = f"({', '.join(f'{round(x, 3):g}' for x in report.up)}) in '{report.world_frame}'"
    for name, value in [*rows.items(), *(("warning", warning) for warning in report.warnings)]:
        print(f"{name:<14}{value}")
    if not report.problems:
        print(f"{report.path} can be mapped.")
