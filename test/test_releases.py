"""Grasps and releases on voxels from one view, carried out by the simulated arm."""

from dataclasses import replace

import numpy as np
import pytest

import qsr
from qsr.acting.arm import Order, Verb
from qsr.acting.grasps import NoGrasp, grasps_of
from qsr.acting.releases import Carried, find_release
from qsr.acting.robot import Stance
from qsr.acting.simulated_arm import SimulatedArm
from qsr.acting.site import Site
from qsr.geometry.boxes import hull
from qsr.geometry.grids import Pose2
from qsr.geometry.poses import transform
from qsr.scene.surfaces import Surfaces
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.objects import HomeObject, upright
from qsr.sim.render import KINECT, Renderer
from qsr.sim.robot import SimulatedRobot
from qsr.sim.things.catalog import make_thing

ROBOT = load_settings(overrides={"robot.profile": "sim"}).robot
ROOM, CAMERA, HERE = make_home(0, rooms=1), KINECT.resized(160, 120), Pose2(1.3, 2, 0)


def made(id, kind, at, support=None, yaw=0.0):
    label, color, model = make_thing(kind, np.random.default_rng(0))
    return HomeObject(id, label, color, upright(at, yaw), "living room", model, support)


TABLE = made(1, "coffee table", (2.05, 2, 0), yaw=np.pi / 2)
TOP, EDGE = TABLE.bounds[1, 2], TABLE.bounds[0, 0]


def on_table(id, kind, x=2.0, y=2.0):
    return made(id, kind, (x, y, TOP), 1, -np.pi / 2)


def seen(*things):
    """An arm, and a site with the voxels that its camera sees of the table and of these things."""
    body = SimulatedRobot(replace(ROOM, objects=(TABLE, *things)), HERE)
    body.aim(np.array([2, 2, TOP + 0.1]))
    view = Renderer(body.home).render(CAMERA, body.camera_to_world)
    points = transform(body.camera_to_world, CAMERA.unproject(view.depth).astype(float))
    voxels, entries = {}, []
    for thing in body.home.objects:
        size = 0.04 if thing is TABLE else 0.02
        voxels[thing.id] = (np.unique(points[view.instances == thing.id] // size, axis=0) + 0.5) * size
        low, high = hull(voxels[thing.id])
        entries.append(
            {"id": thing.id, "label": thing.label, "center": [*(low + high) / 2], "size": [*high - low]}
        )
    site = Site(qsr.SceneMap.from_objects(entries), ROBOT, Stance(HERE, 0.0))
    site.surfaces = Surfaces(track=body.camera_to_world[None, :3, 3], of_object=voxels)
    return SimulatedArm(body, ROBOT), site


def from_elsewhere(site, pose):
    other = Site(qsr.SceneMap.from_objects([]), ROBOT, Stance(pose, 0.0))
    other.objects, other.surfaces = site.objects, site.surfaces
    return other


def taken(*things):
    arm, site = seen(*things)
    grasp = grasps_of(site, 2, here=True)[0]
    assert grasp.base_pose == pytest.approx(HERE)
    arm.handle(Order(Verb.PICK, grasp.pose, grasp.opening, grasp.width), lambda: True)
    return arm, site, Carried.of(site, 2, grasp)


def put(arm, release):
    arm.handle(release.order, lambda: True)
    return arm.body.home.objects[1]


@pytest.mark.parametrize("kind", ["mug", "bottle", "bowl", "vase", "laptop"])
def test_a_thing_is_taken_and_ends_where_the_motion_says(kind):
    arm, site, carried = taken(thing := on_table(2, kind))
    release = find_release(site, carried, (2.0, 2.2, TOP + 0.08), 1)
    after = put(arm, release)
    assert after.support == 1 and after.pose[:2, 3] == pytest.approx((2.0, 2.2), abs=0.06)
    assert (release.motion @ thing.pose)[:3, 3] == pytest.approx(after.pose[:3, 3], abs=0.04)


def test_here_gives_no_grasp_that_needs_a_drive():
    _, site = seen(on_table(2, "mug"))
    away = from_elsewhere(site, HERE._replace(yaw=1.5))
    with pytest.raises(NoGrasp, match="from where the robot stands"):
        grasps_of(away, 2, here=True)
    assert grasps_of(away, 2)


def test_a_release_keeps_off_the_edge_and_is_refused_beyond_it():
    arm, site, carried = taken(on_table(2, "mug"))
    for beyond in (0.1, 5):
        assert find_release(site, carried, (EDGE - beyond, 2.1, TOP), 1) is None
    assert put(arm, find_release(site, carried, (EDGE, 2.1, TOP), 1)).pose[0, 3] > EDGE + 0.04


def test_a_release_keeps_off_neighbours_and_clutter():
    arm, site, carried = taken(on_table(2, "mug", y=1.9), on_table(3, "vase", y=2.25))
    assert find_release(site, carried, (2, 2.25, TOP), 1) is None
    release, surfaces = find_release(site, carried, (2, 2.1, TOP), 1), site.surfaces
    site.surfaces = replace(surfaces, clutter=np.array([(2, 1.9, TOP + 0.06)]))
    assert find_release(site, carried, (2, 1.9, TOP), 1, within=0.03) is None
    assert put(arm, release).pose[1, 3] < 2.1 and not arm.unsafe


def test_a_thing_goes_into_a_bowl_but_not_into_what_is_too_narrow():
    arm, site, carried = taken(
        on_table(2, "bottle", 1.88), on_table(3, "bowl", 2.1, 2.14), on_table(4, "mug", 2.1, 1.88)
    )
    assert find_release(site, carried, (2.1, 1.88, TOP), 4, into=True) is None
    assert put(arm, find_release(site, carried, (2.1, 2.14, TOP), 3, into=True)).support == 3


def test_a_thing_is_set_on_the_floor():
    arm, site, carried = taken(on_table(2, "bottle"))
    arm.body.pose = HERE._replace(yaw=np.pi / 2)
    turned = from_elsewhere(site, arm.body.pose)
    after = put(arm, find_release(turned, carried, (1.3, 2.7, 0)))
    assert after.support is None and after.pose[:3, 3] == pytest.approx((1.3, 2.7, 0), abs=0.03)
