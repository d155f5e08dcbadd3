"""`qsr check`: what a recording holds or a running robot sends, and what is wrong with it."""

import math
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.errors import InputError, QsrError, RecordingError

if TYPE_CHECKING:
    from qsr.frames.check import Report

_SECONDS = 10.0


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="A running robot", show_default=False)


@with_recording_options
def check(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[RECORDING]", help="A bag, a folder of frames or photos, or a video."),
    ] = None,
    as_json: AsJson = False,
    live: Annotated[bool, _option("--live", "Check the running robot instead. Nothing moves.")] = False,
    robot: Annotated[str | None, _option("--robot", "Its profile: stretch, spot, or a YAML file.")] = None,
    settings: Annotated[Path | None, _option("--settings", "The launch's settings file.")] = None,
    namespace: Annotated[str | None, _option("--namespace", "Its ROS namespace.")] = None,
    seconds: Annotated[
        float | None, _option("--seconds", f"The longest that it listens. Default: {_SECONDS:.0f}.")
    ] = None,
    use_sim_time: Annotated[bool, _option("--use-sim-time", "Take the time from /clock.")] = False,
    namespaced_tf: Annotated[bool, _option("--namespaced-tf", "Read TF in the namespace.")] = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Say what a recording holds or a running robot sends, and what is wrong with it."""
    if live == (path is not None):
        raise InputError("give either a RECORDING or --live")
    if path is not None:
        if use_sim_time or namespaced_tf or any(v is not None for v in (robot, settings, namespace, seconds)):
            raise InputError("the options for a running robot need --live in place of a RECORDING")
        _check_recording(path, recording_flags, as_json)
        return
    from qsr.settings import load_settings

    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--seconds must be a positive number, not {seconds}")
    chosen = load_settings(settings, {"robot.profile": robot} if robot else {})
    chosen = chosen.model_copy(update={"recording": recording_settings(recording_flags, chosen.recording)})
    report = _live_check()(
        chosen,
        namespace=namespace or "",
        seconds=seconds or _SECONDS,
        use_sim_time=use_sim_time,
        namespaced_tf=namespaced_tf,
    )
    _show_live([{"check": name, **asdict(one)} for name, found in report.items() for one in found], as_json)


def _live_check() -> Any:
    """By name, since the library does not depend on ROS."""
    try:
        return import_module("qsr_ros.live_check").check_live
    except ImportError as error:
        raise QsrError(f"--live needs ROS ({error}); source the workspace's install/setup.bash") from None


def _show_live(findings: list[dict[str, Any]], as_json: bool) -> None:
    faults = list(dict.fromkeys(finding["check"] for finding in findings if not finding["ok"]))
    if as_json:
        print_json({"ok": not faults, "findings": findings})
    else:
        for finding in findings:
            print(printable(f"{'ok' if finding['ok'] else 'FAIL':<6}{finding['check']:<8}{finding['what']}"))
            if not finding["ok"]:
                print(printable(f"{'':<6}{'fix':<8}{finding['fix']}"))
        if not faults:
            print("The robot is ready.")
    sys.stdout.flush()
    if faults:
        raise QsrError(f"the robot is not ready: {', '.join(faults)}")


def _check_recording(path: Path, recording_flags: RecordingFlags, as_json: bool) -> None:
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
