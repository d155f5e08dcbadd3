"""The views that a map keeps of its objects."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import qsr
from qsr.mapping.snapshots import snapshot
from qsr.mapping.view import View
from qsr.models.pictures import decode


def test_objects_keep_a_few_small_views(first_map):
    scene = qsr.open_map(first_map)
    views = [scene.history.views(item.id) for item in scene]
    assert all(1 <= len({view.keyframe for view in each}) == len(each) <= 3 for each in views)
    assert np.mean([len(each) for each in views]) > 2
    assert np.mean([sum(len(view.jpeg) for view in each) for each in views]) < 8000
    assert all(max(decode(each[0].jpeg).shape) > 16 for each in views)


@pytest.mark.parametrize("roll", [0, 90, 180, 270])
def test_a_snapshot_is_upright_and_its_box_is_on_the_thing(roll):
    camera, pose = qsr.Camera(fx=100, fy=100, cx=79.5, cy=59.5, width=160, height=120), np.eye(4)
    pose[:3, :3] = Rotation.from_euler("XZ", (-90, roll), degrees=True).as_matrix()
    v, u = np.mgrid[:120, :160]
    wall = np.dstack([(u - 79.5) / 100, (v - 59.5) / 100, np.ones_like(u)]) @ pose[:3, :3].T
    thing = (wall[..., 0] > 0.35) & (np.abs(wall[..., 2]) < 0.2)
    color = np.dstack([thing * 255, thing * (wall[..., 2] > 0) * 255, 0 * u]).astype(np.uint8)
    view = View(color, np.ones((120, 160), np.float32), camera, pose, 0)
    picture, box = snapshot(view, wall[thing], 0.5, 10**6)
    left, top, right, bottom = (np.array(box) * (picture.shape[1::-1] * 2)).astype(int)
    inside = picture[top:bottom, left:right]
    assert inside[..., 0].mean() > 170 and inside[:10, :, 1].mean() > 100 > inside[-10:, :, 1].mean()
