"""The mapper, with the real models, on pixels of a simulated room."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import qsr
from qsr.errors import MapError, RecordingError
from qsr.evaluation.mapping import load_truth, score_map
from qsr.mapping import parts as column
from qsr.mapping.parts import Parts
from qsr.mapping.segments import Kind
from qsr.mapping.settings import MappingSettings
from qsr.mapping.surroundings import pieces_of
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.vocabulary import load_vocabulary
from qsr.sim.recording import SimulatedRecording
from qsr.sim.tour import camera_pose


def run(path, frames, **options):
    with qsr.Mapper(path, frame="world", resume=True, **options) as mapper:
        changes = [change for frame in frames for change in mapper.add(frame)] + mapper.finish()
    return mapper.scene, changes


def the(scene, name):
    answer = qsr.Grounder().ask(scene, f"a {name}")
    assert answer.status == "found", answer.text
    return scene.get(answer.matches[0].id)


def true(walk, label):
    return next(thing for thing in walk.home.objects if thing.label == label)


def test_a_room_is_mapped(mapped, recording):
    scores = score_map(qsr.open_map(mapped), load_truth(recording))
    assert min(scores.found, scores.precision, scores.retrieval) >= 0.75
    assert scores.spurious <= 0.1


def test_an_entry_has_the_box_colour_and_evidence_of_its_object(mapped, walk):
    with qsr.MapStore.open(mapped) as store:
        sofa, (low, high) = the(store.scene, "sofa"), true(walk, "sofa").bounds
        evidence = store.evidence(sofa.id)
        assert evidence.keyframe in {keyframe.id for keyframe in store.keyframes()}
    assert sofa.center == pytest.approx((low + high) / 2, abs=0.1)
    assert sofa.size == pytest.approx(high - low, abs=0.2)
    assert sofa.description.startswith("Red fabric sofa, about") and sofa.description.endswith("the floor.")
    assert ((evidence.points > low - 0.1) & (evidence.points < high + 0.1)).all(axis=1).mean() > 0.95
    assert evidence.thumbnail.startswith(b"\xff\xd8") and np.linalg.norm(evidence.embedding) == pytest.approx(
        1, 0.01
    )


def test_walls_and_floor_are_kept_but_are_not_objects(mapped):
    with qsr.MapStore.open(mapped) as store:
        assert np.abs(store.structure("floor")[:, 2]).mean() < 0.05
        assert np.ptp(store.structure("wall"), axis=0).min() > 1.5
        assert {load_vocabulary().find(item.label).role for item in store.scene} <= {"object", "fixture"}
        assert max(max(item.size) for item in store.scene) < 2.3


def test_a_sideways_camera_in_a_tilted_world_with_lost_poses(frames, walk, tmp_path):
    world, quarter_turn = np.eye(4), np.eye(4)
    world[:3, :3], world[:3, 3] = Rotation.from_euler("xz", [100, 30], degrees=True).as_matrix(), (40, -7, 3)
    quarter_turn[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()

    def sideways(frame):
        images = frame.load()
        c = images.camera
        camera = qsr.Camera(c.fy, c.fx, c.cy, c.width - 1 - c.cx, c.height, c.width)
        turned = qsr.Rgbd(np.rot90(images.color), np.rot90(images.depth), camera)
        return qsr.Frame(frame.stamp, world @ frame.camera_to_world @ quarter_turn, lambda: turned)

    lost = [replace(frames[0], camera_to_world=pose) for pose in (None, np.full((4, 4), np.nan))]
    scene, _ = run(tmp_path, [*lost, *map(sideways, frames)], up=world[:3, 2])
    for label in ("sofa", "tv", "armchair", "bookshelf", "mug"):
        expected = world[:3, :3] @ true(walk, label).bounds.mean(axis=0) + world[:3, 3]
        assert the(scene, label).center == pytest.approx(expected, abs=0.2), label
    sofa = the(scene, "sofa")
    assert Rotation.from_quat(sofa.orientation).apply([0, 0, 1]) == pytest.approx(world[:3, 2], abs=0.01)


def test_a_live_map_is_corrected_as_views_improve(frames, recording, tmp_path):
    changes = []
    with qsr.Mapper(tmp_path) as mapper:
        for frame in frames:
            changes += mapper.add(frame)
            while mapper.pending:
                changes += mapper.catch_up()
        assert mapper.annotated().shape == (480, 640, 3)
        points, colors = mapper.cloud()
        assert points.shape == colors.shape and len(points) > 1000
    scores = score_map(mapper.scene, load_truth(recording))
    assert min(scores.found, scores.precision, scores.retrieval) >= 0.7
    kinds = [type(change.operation) for change in changes]
    assert Edit in kinds and kinds.count(Add) < 2 * len(mapper.scene)


def test_seeing_it_all_again_keeps_the_ids(mapped, frames):
    before = qsr.open_map(mapped)
    after, _ = run(mapped, frames)
    assert abs(len(after) - len(before)) <= 1
    for name in ("sofa", "tv", "armchair", "bookshelf", "mug", "cushion"):
        assert the(after, name).id == the(before, name).id


def test_what_depth_sees_through_is_removed_and_what_is_unseen_stays(mapped, walk):
    before = qsr.open_map(mapped)
    gone = {true(walk, label).id for label in ("armchair", "mug")}
    home = replace(walk.home, objects=tuple(thing for thing in walk.home.objects if thing.id not in gone))
    after, changes = run(mapped, SimulatedRecording(home, poses=walk.poses, noise_seed=1))
    removed = {change.operation.id for change in changes if isinstance(change.operation, Remove)}
    assert {the(before, "armchair").id, the(before, "mug").id} <= removed
    assert all(after.get(the(before, name).id) for name in ("sofa", "tv", "book", "coffee table"))

    at_the_ceiling = [camera_pose((2.5, 2.5, 1.5), yaw, 1.3) for yaw in (0, 1, 2)]
    emptied = SimulatedRecording(replace(home, objects=()), poses=at_the_ceiling)
    assert set(run(mapped, emptied)[0].objects) == set(after.objects)


def test_a_persons_edits_outlast_the_mapper(mapped, frames):
    with qsr.Mapper(mapped, frame="world", resume=True) as mapper:
        chair, ball = the(mapper.scene, "armchair"), the(mapper.scene, "ball")
        with qsr.MapStore.open(mapped) as store:
            store.commit([Edit(chair.id, {"label": "guest chair"}), Remove(ball.id)], author=PERSON)
        for frame in frames:
            mapper.add(frame)
    assert mapper.scene.get(chair.id).label == "guest chair"
    assert "ball" not in {item.label for item in mapper.scene}
    with qsr.Mapper(mapped, frame="world", resume=True) as mapper:
        for frame in frames:
            mapper.add(frame)
    assert "ball" not in {item.label for item in mapper.scene}


def test_an_imported_object_is_not_added_again(frames, walk, tmp_path, qsr_main):
    low, high = true(walk, "sofa").bounds
    couch = {
        "id": "couch-1",
        "label": "couch",
        "center": ((low + high) / 2).tolist(),
        "size": (high - low).tolist(),
    }
    (tmp_path / "list.json").write_text(json.dumps({"frame": "world", "objects": [couch]}))
    assert qsr_main("import", tmp_path / "list.json", "-o", tmp_path / "map").returncode == 0
    scene, _ = run(tmp_path / "map", frames)
    assert [match.id for match in qsr.Grounder().ask(scene, "sofas").matches] == ["couch-1"]


def test_a_users_name_is_recognised_and_kept_with_the_map(frames, walk, tmp_path):
    (tmp_path / "own.csv").write_text("name,synonyms,common\nbeach ball,pool toy,3\n")
    settings = MappingSettings(vocabulary=(tmp_path / "own.csv",))
    run(tmp_path / "map", frames, settings=settings)
    ball = the(qsr.open_map(tmp_path / "map"), "pool toy")
    assert ball.center == pytest.approx(true(walk, "ball").bounds.mean(axis=0), abs=0.1)


def test_a_still_camera_is_rarely_decoded(frames, tmp_path):
    loads = []
    still = [
        qsr.Frame(n / 30, frames[0].camera_to_world, lambda: loads.append(1) or frames[0].load())
        for n in range(150)
    ]
    run(tmp_path, still)
    assert len(loads) == 3


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 60.0])
def test_frames_without_usable_depth_change_nothing(mapped, frames, value):
    blank = replace(frames[0].load(), depth=np.full((480, 640), value, np.float32))
    assert run(mapped, [replace(frame, load=lambda: blank) for frame in frames])[1] == []


def test_random_images_never_break_the_mapper(tmp_path):
    random = np.random.default_rng(0)

    def noise(height, width):
        depth = random.uniform(0.5, random.choice([0.51, 4]), (height, width)).astype(np.float32)
        depth *= random.random((height, width)) < random.choice([0.01, 0.7, 1])
        color = random.integers(0, 256, (height, width, 3), np.uint8)
        return qsr.Rgbd(color, depth, qsr.Camera(width, width, width / 2, height / 2, width, height))

    sizes = [(8, 8), (48, 64), (240, 424), (720, 1280)] * 3
    poses = [camera_pose(random.normal(size=3), *random.uniform(-1.5, 1.5, 2)) for _ in sizes]
    scene, _ = run(
        tmp_path, [qsr.Frame(3 * n, poses[n], lambda n=n: noise(*sizes[n])) for n in range(len(sizes))]
    )
    assert all(np.isfinite([*item.center, *item.size]).all() for item in scene)


def test_what_cannot_continue_a_map_is_refused(mapped, frames):
    with pytest.raises(MapError, match="already exists"):
        qsr.Mapper(mapped, frame="world")
    with pytest.raises(MapError, match="'world', so poses in 'odom'"):
        qsr.Mapper(mapped, frame="odom", resume=True)
    with pytest.raises(MapError, match="another world"):
        qsr.Mapper(mapped, frame="world", up=(0, 1, 0), resume=True)
    with pytest.raises(RecordingError, match="rigid"):
        run(mapped, [replace(frames[0], camera_to_world=np.diag([2.0, 2, 2, 1]))])
    with pytest.raises(RecordingError, match="camera is 640x480"):
        run(mapped, [replace(frames[0], load=lambda: replace(frames[0].load(), depth=np.ones((10, 10))))])


def test_a_scrap_far_along_the_wall_does_not_stretch_a_part():
    def patch(y, width):
        return np.mgrid[0:1, y : y + width : 0.02, 0:1:0.02].reshape(3, -1).T

    parts, points = Parts(), np.vstack([patch(0, 0.8), patch(3, 0.2)])
    surfels = np.ones((len(points), column.COLUMNS), np.float32)
    surfels[:, column.POSITION], surfels[:, column.KIND] = points, Kind.SOLID
    parts.put(part := parts.new_id(), surfels)
    assert pieces_of(parts, [part], 0.0)[0].box.size[0] == pytest.approx(0.8, abs=0.05)
