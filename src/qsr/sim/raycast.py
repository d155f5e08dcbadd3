"""Ray casting by Embree, through embreex or, where that has no wheel (Linux on Arm), through Open3D."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from qsr.errors import MissingExtraError, QsrError
from qsr.geometry.arrays import Floats, Ints


class Hits(NamedTuple):
    triangle: Ints
    """-1 for a miss, which leaves the other fields undefined."""
    distance: Floats
    """In lengths of the ray's direction."""
    u: Floats
    """The weight of the triangle's second corner."""
    v: Floats
    """The weight of its third."""


Caster = Callable[[Floats, Floats], Hits]
"""Takes (N, 3) float32 origins and directions."""


def make_caster(corners: Floats) -> Caster:
    """A caster for (triangles, 3, 3) corners."""
    vertices = corners.reshape(-1, 3).astype(np.float32)
    faces = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
    with suppress(ImportError):
        return _embreex(vertices, faces)
    try:
        return _open3d(vertices, faces)
    except ModuleNotFoundError as error:
        raise MissingExtraError("Rendering the simulated home", "sim") from error
    except ImportError as error:
        raise QsrError(f"Open3D cannot load ({error}): run apt install libusb-1.0-0 libgl1") from error


def _embreex(vertices: Floats, faces: Ints) -> Caster:
    from embreex.mesh_construction import TriangleMesh
    from embreex.rtcore_scene import EmbreeScene

    scene = EmbreeScene()
    TriangleMesh(scene, vertices, faces)

    def cast(origins: Floats, directions: Floats) -> Hits:
        hits = scene.run(origins, directions, output=True)
        return Hits(hits["primID"], hits["tfar"], hits["u"], hits["v"])

    return cast


def _open3d(vertices: Floats, faces: Ints) -> Caster:
    import open3d

    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(vertices, faces.astype(np.uint32))

    def cast(origins: Floats, directions: Floats) -> Hits:
        hits = scene.cast_rays(np.hstack([origins, directions]))
        # Open3D marks a miss with the largest uint32, which is -1 as an int32.
        return Hits(
            hits["primitive_ids"].numpy().astype(np.int32),
            hits["t_hit"].numpy(),
            *hits["primitive_uvs"].numpy().T,
        )

    return cast
