"""Recordings that are a video or a folder of photos. pycolmap finds their poses."""

import json
import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image as Pictures

from qsr.errors import MissingExtraError, RecordingError, first_line
from qsr.frames.calibration import Calibration, given_calibration
from qsr.frames.colmap import guessed_unit, recording_of
from qsr.frames.colmap_model import read_model
from qsr.frames.registration import Rig
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.stereo.cache import digest
from qsr.frames.stills import VIDEO_ENDINGS, Still, photo_stills, photos_in, video_stills

_log = logging.getLogger(__name__)
_LEAST_IMAGES = 5
_ALL_PAIRS_UP_TO = 40
_USUAL_FOCAL = 0.85
"""Of the longer side: a phone's main camera."""
_ADVICE = "walk sideways or around things, in good light, so that each picture shares most of the last"

_Lens = tuple[str, str, tuple[int, ...]]
"""COLMAP's camera model, its parameters if they are known, and the images' shape."""


def unposed_format(path: Path) -> str | None:
    if path.is_file():
        return "video" if path.suffix.lower() in VIDEO_ENDINGS else None
    return "photos" if photos_in(path) else None


def read_unposed(path: Path, kind: str, settings: RecordingSettings) -> Recording:
    """The poses are kept, since finding them again would give another frame than that of an earlier map."""
    files = [path] if kind == "video" else photos_in(path)
    if kind == "photos" and len(files) < _LEAST_IMAGES:
        raise RecordingError(f"{path} is not a recording, and has too few photos to find poses: {len(files)}")
    given = given_calibration(path, settings)
    lens = given[0] if given else None
    project = settings.cache.expanduser() / "poses" / digest([lens, *map(_signature, files)])
    if not project.exists():
        _make_project(path, files, lens, project)
    try:
        notes = json.loads((project / "notes.json").read_text())
        shots, stamps, warnings = read_model(project / "sparse"), notes["stamps"], notes["warnings"]
    except (OSError, ValueError, KeyError, RecordingError):
        raise RecordingError(f"the poses that were kept for {path} are damaged; delete {project}") from None
    if len(shots) < 0.8 * len(stamps):
        warnings.append(f"only {len(shots)} of {len(stamps)} pictures could be placed; {_ADVICE}")
    unit = settings.scale and settings.scale * guessed_unit(shots)
    recording = recording_of(path, shots, project / "images", stamps, settings, unit)
    details = {
        "intrinsics": given[1] if given else "found by pycolmap",
        "poses": f"found by pycolmap for {len(shots)} of {len(stamps)} pictures, and kept in {project}",
    }
    return replace(
        recording, format=kind, details=details | dict(recording.details), warnings=tuple(warnings)
    )


def _signature(file: Path) -> tuple[int, str]:
    """The same for a copy of the file."""
    try:
        with file.open("rb") as opened:
            return file.stat().st_size, digest([opened.read(2**18)])
    except OSError as error:
        raise RecordingError(f"cannot read {file}: {error.strerror}") from None


def _make_project(path: Path, files: list[Path], lens: Calibration | None, project: Path) -> None:
    try:
        import pycolmap
    except ImportError:
        raise MissingExtraError("Finding the poses of a video or photos", "rgb") from None
    project.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.parent) as scratch:
        draft, warnings = Path(scratch, "project"), list[str]()
        stills = video_stills(path) if path.is_file() else photo_stills(files, warnings)
        stamps, groups = _save(_through(lens, stills), draft / "images")
        if len(stamps) < _LEAST_IMAGES:
            raise RecordingError(f"{path} gives too few pictures to find poses: {len(stamps)}")
        _log.warning(
            "Finding the poses of %d pictures. This takes a few seconds for each, once.", len(stamps)
        )
        try:
            model = _reconstruct(pycolmap, Path(scratch), draft / "images", groups)
        except (RuntimeError, ValueError) as error:
            raise RecordingError(f"pycolmap failed on {path}: {first_line(error)}") from None
        if model is None or model.num_reg_images() < _LEAST_IMAGES:
            raise RecordingError(
                f"no poses could be found for the {len(stamps)} pictures of {path}; {_ADVICE}"
            )
        (draft / "sparse").mkdir()
        model.write(draft / "sparse")
        (draft / "notes.json").write_text(json.dumps({"stamps": stamps, "warnings": warnings}))
        if not project.exists():  # Another process may have been quicker.
            shutil.move(draft, project)


def _through(lens: Calibration | None, stills: Iterable[Still]) -> Iterator[tuple[Still, _Lens]]:
    for still in stills:
        height, width = still.color.shape[:2]
        if lens is None:
            guess = f"{still.focal},{width / 2},{height / 2},0" if still.focal else ""
            yield still, ("SIMPLE_RADIAL", guess, still.color.shape)
            continue
        original = round(width / still.shrink), round(height / still.shrink)
        lens.camera(original, "colour")  # Refuses intrinsics that are for another size.
        image = Rig(replace(lens, size=lens.size or original)).register(still.color, None)
        camera = image.camera
        known = f"{camera.fx},{camera.fy},{camera.cx + 0.5},{camera.cy + 0.5}"
        yield replace(still, color=image.color), ("PINHOLE", known, image.color.shape)


def _save(
    stills: Iterable[tuple[Still, _Lens]], folder: Path
) -> tuple[dict[str, float], dict[_Lens, list[str]]]:
    """The stamps by file name, and the names by camera."""
    folder.mkdir(parents=True)
    stamps, groups = {}, defaultdict(list)
    for number, (still, lens) in enumerate(stills):
        name = f"{number:06}.jpg"
        Pictures.fromarray(still.color).save(folder / name, quality=95)
        stamps[name] = still.stamp
        groups[lens].append(name)
    return stamps, groups


def _reconstruct(pycolmap: Any, scratch: Path, images: Path, groups: dict[_Lens, list[str]]) -> Any:
    """The largest model, if there is any."""
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    database = scratch / "database.db"
    for (model, parameters, _), names in groups.items():
        pycolmap.extract_features(
            database,
            images,
            image_names=names,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options={
                "camera_model": model,
                "camera_params": parameters,
                "default_focal_length_factor": _USUAL_FOCAL,
            },
            # Rooms have faint texture.
            extraction_options={"sift": {"max_num_features": 2048, "peak_threshold": 0.004}},
        )
    if sum(map(len, groups.values())) <= _ALL_PAIRS_UP_TO:
        pycolmap.match_exhaustive(database)
    else:
        pycolmap.match_sequential(database)
    options = {
        "min_model_size": _LEAST_IMAGES,
        "extract_colors": False,
        "ba_refine_focal_length": any(model != "PINHOLE" for model, _, _ in groups),
        "mapper": {"init_min_tri_angle": 8.0},
    }
    models = pycolmap.incremental_mapping(database, images, scratch, options=options)
    return max(models.values(), key=lambda model: model.num_reg_images(), default=None)
