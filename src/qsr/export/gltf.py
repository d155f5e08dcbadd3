"""The map as glTF 2.0: a named box for each object, and the cloud."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from qsr.errors import MissingExtraError
from qsr.export.labelled import LabelledCloud
from qsr.export.legend import id_color
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners
from qsr.geometry.poses import levelling
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap

try:
    import pygltflib as gl
except ImportError:
    raise MissingExtraError("glTF", "export") from None

_Z_UP_TO_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_LEAST_SIDE = 0.01
_UNLIT = "KHR_materials_unlit"


def write_gltf(
    file: IO[bytes], scene: SceneMap, cloud: LabelledCloud, *, binary: bool = True, real_colors: bool = False
) -> None:
    """The root node turns the map's frame so that y is up; its children keep the map's coordinates."""
    document = _Document()
    for number, item in cloud.objects.items():
        document.add_box(number, item)
    if len(cloud.ids):
        document.add_cloud(cloud, real_colors)
    turn = Rotation.from_matrix(_Z_UP_TO_Y_UP @ levelling(scene.up)[:3, :3])
    children = list(range(len(document.gltf.nodes)))
    document.gltf.nodes.append(gl.Node(name=scene.frame, rotation=turn.as_quat().tolist(), children=children))
    document.gltf.scenes.append(gl.Scene(nodes=[len(children)]))
    document.write(file, binary)


class _Document:
    def __init__(self) -> None:
        self.gltf = gl.GLTF2(scene=0, asset=gl.Asset(generator="QSR"), extensionsUsed=[_UNLIT])
        self._blob = bytearray()
        self._cube = self._accessor(corners((0, 0, 0), (1, 1, 1))[_EDGES].reshape(-1, 3))

    def add_box(self, number: int, item: SceneObject) -> None:
        self.gltf.nodes.append(
            gl.Node(
                name=f"{item.label} ({item.id})",
                mesh=self._mesh(gl.LINES, _linear(id_color(number)), POSITION=self._cube),
                translation=list(item.center),
                rotation=Rotation.from_quat(item.orientation).as_quat().tolist(),
                scale=np.maximum(item.size or (0, 0, 0), _LEAST_SIDE).tolist(),
                extras=item.model_dump(mode="json", exclude_none=True) | {"object_id": number},
            )
        )

    def add_cloud(self, cloud: LabelledCloud, real_colors: bool) -> None:
        # glTF has only float32, so points are given from one of their own.
        origin = cloud.thinned.positions[0].round()
        mesh = self._mesh(
            gl.POINTS,
            np.ones(3),
            POSITION=self._accessor(cloud.thinned.positions - origin),
            COLOR_0=self._accessor(_linear(cloud.colors(cloud.thinned, cloud.ids, real=real_colors))),
            _OBJECT_ID=self._accessor(cloud.ids),
        )
        self.gltf.nodes.append(gl.Node(name="cloud", mesh=mesh, translation=origin.tolist()))

    def write(self, file: IO[bytes], binary: bool) -> None:
        self.gltf.buffers.append(gl.Buffer(byteLength=len(self._blob)))
        self.gltf.set_binary_blob(self._blob)
        if binary:
            file.writelines(self.gltf.save_to_bytes())
        else:
            self.gltf.convert_buffers(gl.BufferFormat.DATAURI)
            file.write(self.gltf.gltf_to_json(separators=(",", ":"), indent=None).encode())

    def _mesh(self, mode: int, color: Floats, **attributes: int) -> int:
        paint = gl.PbrMetallicRoughness(baseColorFactor=[*color.tolist(), 1.0], metallicFactor=0.0)
        self.gltf.materials.append(gl.Material(pbrMetallicRoughness=paint, extensions={_UNLIT: {}}))
        at = len(self.gltf.meshes)
        primitive = gl.Primitive(attributes=gl.Attributes(**attributes), mode=mode, material=at)
        self.gltf.meshes.append(gl.Mesh(primitives=[primitive]))
        return at

    def _accessor(self, values: NDArray[Any]) -> int:
        floats, at = values.astype("<f4").reshape(len(values), -1), len(self.gltf.accessors)
        self.gltf.bufferViews.append(
            gl.BufferView(
                buffer=0, byteOffset=len(self._blob), byteLength=floats.nbytes, target=gl.ARRAY_BUFFER
            )
        )
        self.gltf.accessors.append(
            gl.Accessor(
                bufferView=at,
                componentType=gl.FLOAT,
                count=len(floats),
                type=gl.VEC3 if floats.shape[1] == 3 else gl.SCALAR,
                min=floats.min(axis=0).tolist(),
                max=floats.max(axis=0).tolist(),
            )
        )
        self._blob += floats.tobytes()
        return at


def _linear(srgb: Any) -> Floats:
    share = np.asarray(srgb, np.float32) / 255
    return np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4).clip(0, 1)
