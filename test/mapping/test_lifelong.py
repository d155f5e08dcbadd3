"""A map through change, restarts and merges, with the real models."""

import json
from dataclasses import replace

import numpy as np
import pytest

import qsr
from qsr.geometry.poses import transform
from qsr.scene.colors import color_name
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import SceneObject
from qsr.sim.home import make_home
from qsr.sim.objects import upright
from qsr.sim.recording import SimulatedRecording

ELSEWHERE = upright((1.3, -0.8, 0.1), 0.9)


def run(path, frames):
    with qsr.Mapper(path, frame="world", resume=True) as mapper:
        changes = [change for frame in frames for change in mapper.add(frame)] + mapper.finish()
    return mapper.scene, changes


def the(scene, name):
    return scene.get(qsr.Grounder().ask(scene, f"a {name}").matches[0].id)


def posed(frames, motion):
    return [replace(frame, camera_to_world=motion @ frame.camera_to_world) for frame in frames]


def offset(item, place):
    return np.linalg.norm(np.subtract(item.center, place))


def revisit(walk, things):
    return SimulatedRecording(replace(walk.home, objects=tuple(things)), poses=walk.poses, noise_seed=1)


def test_a_moved_thing_keeps_its_id_in_the_place_of_one_that_went(mapped, walk):
    before = qsr.open_map(mapped)
    things = {thing.label: thing for thing in walk.home.objects}
    ball = replace(things["ball"], pose=upright(things["armchair"].pose[:3, 3]))
    others = [thing for thing in walk.home.objects if thing.label not in ("ball", "armchair")]
    after, changes = run(mapped, revisit(walk, [*others, ball]))
    assert offset(after.objects[the(before, "ball").id], ball.bounds.mean(axis=0)) < 0.1
    reasons = {(type(c.operation), c.operation.reason, c.before.label) for c in changes if c.before}
    assert {(Edit, "moved", "ball"), (Remove, "gone", "armchair")} <= reasons


def test_a_thing_of_the_same_shape_but_another_look_does_not_pass_for_the_old_one(mapped, walk, frames):
    def repainted(frame):
        images = frame.load()
        points = transform(frame.camera_to_world, images.camera.unproject(images.depth))
        on_ball = (np.linalg.norm(points - ball.center, axis=2) < 0.55 * max(ball.size)) & (
            points[..., 2] > 0.02
        )
        color = np.where(on_ball[..., None], 255 - images.color, images.color)
        return replace(frame, load=lambda: replace(images, color=color))

    ball = the(qsr.open_map(mapped), "ball")
    after, _ = run(mapped, map(repainted, frames))
    (there,) = (item for item in after if offset(item, ball.center) < 0.1)
    assert color_name(there.color) != color_name(ball.color)


def test_what_passes_through_leaves_no_trace_and_hides_nothing_for_good(mapped, walk, frames):
    before = qsr.open_map(mapped)

    def blocked(frame):
        images = frame.load()
        depth, color = images.depth.copy(), images.color.copy()
        depth[:, 200:440], color[:, 200:440] = 0.7, (40, 60, 150)
        return replace(frame, load=lambda: replace(images, depth=depth, color=color))

    after, _ = run(mapped, [blocked(f) if 20 <= at < 28 else f for at, f in enumerate(frames)] + frames)
    assert set(before.objects) <= set(after.objects)
    assert len(after) <= len(before) + 1


def test_boxes_and_points_go_only_if_depth_sees_through_them(walk, frames, tmp_path):
    real = [
        {"id": f"real-{t.id}", "label": t.label, "center": t.bounds.mean(axis=0).tolist()}
        | ({"size": np.ptp(t.bounds, axis=0).tolist()} if t.id % 2 else {})
        for t in walk.home.objects
    ]
    ahead = [transform(walk.poses[at], np.array([0, -0.2, 1.2])).tolist() for at in (10, 30)]
    others = [
        {"id": "box", "label": "crate", "center": ahead[0], "size": [0.25] * 3},
        {"id": "point", "label": "mug", "center": ahead[1]},
        {"id": "dock", "label": "dock", "center": ahead[1], "attributes": {"kind": "place"}},
        {"id": "outside", "label": "bench", "center": [-3, -3, 0.3], "size": [1, 0.5, 0.6]},
    ]
    with qsr.MapStore.create(tmp_path / "map", frame="world") as store:
        store.commit([Add(SceneObject(**fields)) for fields in real + others], author="import")
    after, _ = run(tmp_path / "map", frames)
    assert {fields["id"] for fields in real + others} - set(after.objects) == {"box", "point"}


def test_a_moved_origin_is_noticed_and_the_map_follows_it_there_and_back(mapped, frames):
    with qsr.MapStore.open(mapped) as store:
        dock = SceneObject(id="dock", label="dock", center=(1, 1, 0), attributes={"kind": "place"})
        store.commit([Add(dock)], author=PERSON)
    before, reader = qsr.open_map(mapped), qsr.open_map(mapped)
    statuses = set()
    with qsr.Mapper(mapped, frame="world", resume=True) as mapper:
        for motion in (ELSEWHERE, np.eye(4)):
            for frame in posed(frames, motion):
                mapper.add(frame)
                if mapper.problem:
                    reader.refresh()
                    statuses.add(qsr.Grounder().ask(reader, "a sofa").status)
            mapper.finish()
            assert mapper.problem is None
            assert set(before.objects) <= set(mapper.scene.objects)
            assert len(mapper.scene) <= len(before) + 2
            for item in (the(before, "mug"), the(before, "sofa"), dock):
                assert offset(mapper.scene.get(item.id), transform(motion, np.array(item.center))) < 0.1
    assert statuses == {"partial"}


def test_another_place_changes_nothing_and_says_so(mapped, tmp_path, qsr_main):
    before = qsr.open_map(mapped)
    other = SimulatedRecording(make_home(8, rooms=1))
    SimulatedRecording(other.home, poses=other.poses[:40]).write(tmp_path / "other")
    result = qsr_main("map", tmp_path / "other", "-o", mapped, "--resume")
    assert result.returncode != 0
    assert "do not fit" in result.stderr
    after = qsr.open_map(mapped)
    assert (list(after), after.problem) == (list(before), None)


def test_two_robots_maps_merge(first_map, frames, tmp_path, qsr_main):
    whole = qsr.open_map(first_map)
    first, _ = run(tmp_path / "a", frames[: 2 * len(frames) // 3])
    second, _ = run(tmp_path / "b", posed(frames[len(frames) // 6 :], ELSEWHERE))
    with qsr.MapStore.open(tmp_path / "b") as store:
        store.commit([Edit(the(second, "sofa").id, {"label": "dog bed"})], author=PERSON)
    result = qsr_main("merge", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "both", "--json")
    assert result.returncode == 0, result.stderr
    both = qsr.open_map(tmp_path / "both")
    assert json.loads(result.stdout)["objects"] == len(both) == pytest.approx(len(whole), abs=2)
    assert set(first.objects) <= set(both.objects)
    assert "dog bed" in (tmp_path / "both/scene.md").read_text()
    for name in ("mug", "tv", "armchair", "ball"):
        assert offset(the(both, name), the(whole, name).center) < 0.15

    qsr.MapStore.create(tmp_path / "empty").close()
    refused = qsr_main("merge", tmp_path / "a", tmp_path / "empty", "-o", tmp_path / "none")
    assert "same objects" in refused.stderr
    assert not (tmp_path / "none").exists()


def test_a_grey_camera_gives_no_colour_and_spoils_none(mapped, frames, tmp_path):
    def grey(frame):
        images = frame.load()
        color = np.repeat(images.color.mean(axis=2, keepdims=True).astype(np.uint8), 3, axis=2)
        return replace(frame, load=lambda: replace(images, color=color))

    before, greys = qsr.open_map(mapped), [grey(frame) for frame in frames]
    after, _ = run(mapped, greys)
    assert all(after.objects[item.id].color == item.color for item in before)
    assert {item.color for item in run(tmp_path / "grey", greys)[0]} == {None}
