"""The labelled cloud as binary PLY."""

import json
from typing import IO

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from qsr.errors import InputError
from qsr.export.labelled import LabelledCloud
from qsr.export.legend import NOTHING, STRUCTURE
from qsr.scene.scene_map import SceneMap

_FLOAT_REACH = 1000
"""Metres within which a float32 resolves a tenth of a millimetre."""
_LONGEST_TEXT = 36
"""Characters. Escaped, two such texts fit the 1,024 bytes to which RPly, and so Open3D, limits a line."""


def write_ply(file: IO[bytes], scene: SceneMap, cloud: LabelledCloud, *, real_colors: bool = False) -> None:
    if not len(cloud):
        raise InputError("the map holds boxes but no points; give a --cloud or a --recording to label")
    far = np.abs(cloud.thinned.positions).max() > _FLOAT_REACH
    columns = [(axis, *(("double", "<f8") if far else ("float", "<f4"))) for axis in "xyz"]
    columns += [(channel, "uchar", "u1") for channel in ("red", "green", "blue")]
    columns += [("object_id", "int", "<i4")]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment frame {_quoted(scene.frame)}",
        f"comment up {' '.join(map(str, scene.up))}",
        *(f"comment object_id {number} {name}" for name, number in ({"none": NOTHING} | STRUCTURE).items()),
        *(f"comment object_id {n} {_quoted(o.id)} {_quoted(o.label)}" for n, o in cloud.objects.items()),
        f"element vertex {len(cloud)}",
        *(f"property {kind} {name}" for name, kind, _ in columns),
        "end_header\n",
    ]
    file.write("\n".join(header).encode("ascii"))
    row = np.dtype([(name, code) for name, _, code in columns])
    for points, ids in cloud:
        table = np.column_stack([points.positions, cloud.colors(points, ids, real=real_colors), ids])
        file.write(unstructured_to_structured(table, row).tobytes())


def _quoted(value: int | str) -> str:
    """As JSON. Some readers take "end_header" anywhere in a line for the end, so its "_" is escaped."""
    short = value[:_LONGEST_TEXT] if isinstance(value, str) else value
    return json.dumps(short).replace("end_header", "end\\u005fheader")
