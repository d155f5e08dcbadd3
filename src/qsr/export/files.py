"""Writes a map in the formats that its outputs' names ask for."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from qsr.errors import InputError
from qsr.export.features import write_npz
from qsr.export.graph import write_graphml, write_json
from qsr.export.labelled import LabelledCloud, label_cloud
from qsr.export.ply import write_ply
from qsr.export.table import write_csv
from qsr.scene.scene_map import SceneMap

CLOUD_FORMATS = (".ply", ".npz", ".glb", ".gltf")
_WRITERS = {".json": write_json, ".graphml": write_graphml, ".csv": write_csv}


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], *, replace: bool) -> None:
    """Refuse, before any work, what cannot or must not be written."""
    inputs = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.suffix.lower() not in (formats := (*CLOUD_FORMATS, *_WRITERS)):
            raise InputError(f"{output} should end in one of {', '.join(formats)}")
        if not output.parent.is_dir():
            raise InputError(f"cannot write {output}: there is no folder {output.parent}")
        if not output.exists():
            continue
        if not output.is_file():
            raise InputError(f"cannot write {output}: it is not a file")
        for path in inputs:
            if output.samefile(path) or (path.is_dir() and path.resolve() in output.resolve().parents):
                raise InputError(f"{output} is an input, or part of one; choose another name")
        if not replace:
            raise InputError(f"{output} already exists: choose another name, or replace it with --force")


def export(
    scene: SceneMap, path: Path | str, cloud: LabelledCloud | None = None, *, real_colors: bool = False
) -> None:
    """Write `path`, which appears only once it is whole. Without `cloud`, points are the map's own voxels."""
    path = Path(path).expanduser()
    check_outputs([path], (), replace=True)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".qsr-") as scratch:
            with (draft := Path(scratch, "draft")).open("wb") as file:
                _write(file, path.suffix.lower(), scene, cloud, real_colors)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _write(file: IO[bytes], suffix: str, scene: SceneMap, cloud: LabelledCloud | None, real: bool) -> None:
    if suffix in _WRITERS:
        _WRITERS[suffix](file, scene)
        return
    cloud = label_cloud(scene) if cloud is None else cloud
    if suffix == ".ply":
        write_ply(file, scene, cloud, real_colors=real)
    elif suffix == ".npz":
        write_npz(file, scene, cloud)
    else:
        from qsr.export.gltf import write_gltf  # It needs an extra.

        write_gltf(file, scene, cloud, binary=suffix == ".glb", real_colors=real)
