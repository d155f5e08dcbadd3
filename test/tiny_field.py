"""A tiny field of a simulated room, with a map that holds the true objects. It needs no model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsr.field import Field, train_field
from qsr.field.training import Options
from qsr.frames.sequence import Recording
from qsr.geometry.camera import Camera
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import transform
from qsr.scene.operations import Add
from qsr.scene.records import Evidence
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore
from qsr.sim.home import Home, make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.render import KINECT, Renderer
from qsr.sim.tour import tour

CAMERA = KINECT.resized(96, 72)
_VOXEL = 0.04


@dataclass(frozen=True)
class Tiny:
    field: Field
    folder: Path
    map_path: Path
    home: Home
    recording: Recording
    """Free of noise, so its poses are the true ones."""
    renderer: Renderer
    """For the truth; its instances are the map's ids."""


def write_true_map(path: Path, home: Home, camera: Camera, poses: list) -> None:
    """The objects that these poses see, with their true ids, boxes and visible points."""
    renderer, clouds, owners = Renderer(home), [], []
    for pose in poses:
        view = renderer.render(camera, pose)
        clouds.append(transform(pose, camera.unproject(view.depth).astype(float))[view.depth > 0])
        owners.append(view.instances[view.depth > 0])
    cloud, owner = np.concatenate(clouds), np.concatenate(owners)
    points = {n: cloud[owner == n][one_per_cell(cloud[owner == n], 0.02)] for n in np.unique(owner).tolist()}
    objects = [item for item in SceneMap.from_objects(home.truth()["objects"]) if item.id in points]
    floor = points[0][:, 2] < 0.02
    with MapStore.create(path) as store:
        store.commit(
            [Add(item) for item in objects],
            author="truth",
            evidence={item.id: Evidence(points[item.id], 0.02, 0, 0.0) for item in objects},
            structure={("floor", (0, 0, 0)): points[0][floor], ("wall", (0, 0, 0)): points[0][~floor]},
            structure_voxel_size=0.02,
        )


def tiny_field(folder: Path, *, seed: int = 0, steps: int = 30) -> Tiny:
    """Writes `folder`/map and `folder`/field. Call it once, from a module's fixture."""
    home = make_home(seed, 1)
    poses = tour(home)[::4]
    frames = list(SimulatedRecording(home, camera=CAMERA, poses=poses, noise=None))
    images = [frame.load() for frame in frames]
    frames = [type(f)(f.stamp, f.camera_to_world, lambda i=i: i) for f, i in zip(frames, images, strict=True)]
    recording = Recording(folder / "recording", "simulated", frames, "map", (0, 0, 1))
    write_true_map(folder / "map", home, CAMERA, poses)
    options = Options(voxel=_VOXEL, refine_poses=False)
    trained = train_field(recording, folder / "field", map_path=folder / "map", steps=steps, options=options)
    return Tiny(trained.field, folder / "field", folder / "map", home, recording, Renderer(home))
