"""The nodes with the real mapper and models."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from nav_msgs.msg import Odometry
from qsr_interfaces.msg import MapUpdate, SceneMap
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

import qsr
from qsr.frames.recording import RecordingSettings
from qsr.geometry.poses import make_pose
from qsr.scene.store import MapStore
from qsr.sim.home import make_home
from qsr.sim.recording import FRAME_RATE, SimulatedRecording
from qsr_ros import convert
from qsr_ros.player import COLOR, DEPTH, INFO, OPTICAL_FRAME, start_node, transform_message
from qsr_ros.topics import LATCHED


@pytest.fixture(scope="module")
def room():
    return SimulatedRecording(make_home(0, rooms=1))


def listen(player, kind, topic, qos=LATCHED):
    heard = []
    player.node.create_subscription(kind, topic, heard.append, qos)
    return heard


@pytest.fixture(scope="module")
def run(new_player, room, tmp_path_factory):
    """One run of both nodes, from no map to Ctrl-C, with nothing configured but the folder."""
    folder = tmp_path_factory.mktemp("live") / "map"
    with new_player() as player:
        player.watched += [start_node(name, {"map": str(folder)}) for name in ("mapper", "grounding")]
        seen = SimpleNamespace(folder=folder, updates=[], revisions_on_disk=[])

        def on_update(update):
            seen.updates.append(update)
            seen.revisions_on_disk.append(qsr.open_map(folder).revision)

        player.node.create_subscription(MapUpdate, "/qsr/updates", on_update, 1000)
        seen.clouds = listen(player, PointCloud2, "/qsr/cloud")
        seen.pictures = listen(player, Image, "/qsr/annotated")
        seen.early_answer = player.ask("a sofa")
        player.play(room, FRAME_RATE)
        seen.answer, seen.status = player.ask("a sofa"), player.status
        # Subscribed only now: these are latched.
        seen.maps = listen(player, SceneMap, "/qsr/map")
        seen.markers = listen(player, MarkerArray, "/qsr/markers")
        seen.scene = qsr.open_map(folder)
        player.wait(lambda: seen.maps and seen.maps[-1].revision == seen.scene.revision)
        player.wait(lambda: seen.markers and len(seen.markers[-1].markers) == 1 + 2 * len(seen.scene))
        player.wait(lambda: seen.clouds and seen.clouds[-1].width and seen.pictures)
        player.wait(lambda: seen.updates[-1].revision == seen.scene.revision)
        seen.exit_codes = player.stop_nodes()
    return seen


def assert_finds_sofa(centers, room):
    sofa = next(thing for thing in room.home.truth()["objects"] if thing["label"] == "sofa")
    assert min(math.dist(center, sofa["center"]) for center in centers) < 0.4


def test_questions_are_answered_before_there_is_a_map_and_follow_it(run, room):
    assert (run.early_answer.status, run.early_answer.error_code) == ("not_found", run.early_answer.NO_MAP)
    assert (run.answer.status, run.answer.frame) == ("found", "map")
    assert_finds_sofa([convert.xyz(match.center) for match in run.answer.matches], room)


def test_every_frame_is_posed_and_accounted_for(run, room):
    assert int(run.status["mapped"]) + int(run.status["dropped"]) == int(run.status["posed"]) >= len(room)


def test_updates_are_on_disk_first_and_replay_to_the_map(run):
    assert [update.revision for update in run.updates] == list(range(1, run.scene.revision + 1))
    replayed = {}
    for update, on_disk in zip(run.updates, run.revisions_on_disk, strict=True):
        assert on_disk >= update.revision
        replayed[update.object.id] = update.object
        if update.operation == MapUpdate.REMOVE:
            del replayed[update.object.id]
    assert replayed == {item.id: item for item in run.maps[-1].objects}
    on_disk = {str(item.id): (item.label, item.center) for item in run.scene}
    assert {id: (item.label, convert.xyz(item.center)) for id, item in replayed.items()} == on_disk


def test_rviz_gets_boxes_points_and_a_picture(run):
    first, *drawn = run.markers[-1].markers
    assert first.action == Marker.DELETEALL
    assert {marker.header.frame_id for marker in drawn} == {"map"}
    assert any(marker.text.startswith("sofa") for marker in drawn)
    cloud, picture = run.clouds[-1], run.pictures[-1]
    points = np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 4)[:, :3]
    assert np.linalg.norm(points - convert.xyz(run.answer.matches[0].center), axis=1).min() < 0.5
    assert (picture.encoding, len(picture.data)) == ("rgb8", picture.width * picture.height * 3)


def test_ctrl_c_closes_the_map(run):
    assert run.exit_codes == [0, 0]
    assert qsr.open_map(run.folder / "scene.md").revision == qsr.open_map(run.folder).revision


def compressed(messages):
    """As image_transport sends them, in a robot's namespace."""
    color, depth = messages[COLOR], messages[DEPTH]
    rgb = np.frombuffer(color.data, np.uint8).reshape(color.height, color.width, 3)
    millimetres = np.frombuffer(depth.data, np.uint16).reshape(depth.height, depth.width)
    jpeg, png = cv2.imencode(".jpg", rgb[..., ::-1])[1], cv2.imencode(".png", millimetres)[1]
    return {
        f"/robot{INFO}": messages[INFO],
        f"/robot{COLOR}/compressed": CompressedImage(
            header=color.header, format="rgb8; jpeg compressed bgr8", data=jpeg.tobytes()
        ),
        f"/robot{DEPTH}/compressedDepth": CompressedImage(
            header=depth.header, format="16UC1; compressedDepth png", data=bytes(12) + png.tobytes()
        ),
    }


def test_a_map_is_continued_in_its_frame_from_compressed_images_and_late_odometry(player, room, tmp_path):
    MapStore.create(tmp_path / "map", frame="odom").close()
    parameters = {"map": str(tmp_path / "map"), "recording.pose_topic": "odom"}
    player.watched.append(start_node("mapper", parameters, "-r", "__ns:=/robot"))
    camera_to_base = make_pose((0.1, 0, 0.3), (-0.5, 0.5, -0.5, 0.5))
    now = player.node.get_clock().now().to_msg()
    static = [
        transform_message(camera_to_base, "base_link", OPTICAL_FRAME, now),
        transform_message(make_pose((5, 0, 0), (0, 0, 0, 1)), "map", "odom", now),
    ]
    player.qos["/tf_static"] = LATCHED
    player.publish({"/tf_static": TFMessage(transforms=static)})

    def publish(frame):
        messages = player.messages(frame)
        player.publish(compressed(messages))
        player.spin(0.15)
        pose = frame.camera_to_world @ np.linalg.inv(camera_to_base)
        base = transform_message(pose, "odom", "base_link", messages[INFO].header.stamp)
        odometry = Odometry(header=base.header, child_frame_id="base_link")
        odometry.pose.pose.position = convert.point(pose[:3, 3])
        odometry.pose.pose.orientation = base.transform.rotation
        player.publish({"/robot/odom": odometry})

    first, *rest = list(room)[::2]
    player.wait(lambda: publish(first) or player.count("mapped"), timeout=600)
    player.spin(1)
    before = player.count("posed")
    for frame in rest:
        publish(frame)
    player.wait(lambda: player.count("posed") >= before + len(rest))
    assert player.node.count_publishers("/robot/qsr/map") == 1
    assert player.stop_nodes() == [0]  # at once: what is left in the backlog must still be mapped
    answer = qsr.Grounder().ask(qsr.open_map(tmp_path / "map"), "a sofa")
    assert (answer.status, answer.frame) == ("found", "odom")
    assert_finds_sofa([match.center for match in answer.matches], room)


@pytest.mark.slow
def test_the_kitchen_over_dds_answers_as_its_offline_map_does(shared_data, player, tmp_path):
    up = "0.01 -0.90 -0.43"
    kitchen = qsr.open_recording(shared_data / "recordings/kitchen", RecordingSettings(up=up))
    scene = qsr.map_recording(kitchen, tmp_path / "offline")
    # A backlog that holds the whole recording, so that the result does not depend on this computer's speed.
    parameters = {"map": str(tmp_path / "live"), "recording.up": up, "backlog": 2 * len(kitchen)}
    player.watched += [start_node(name, parameters) for name in ("mapper", "grounding")]
    player.play(kitchen, rate=15)

    expected = dict.fromkeys(["mugs", "chairs", "the red game controller"], "found")
    expected["an elephant"] = "not_found"
    offline = {question: qsr.Grounder().ask(scene, question) for question in expected}
    live = {question: player.ask(question) for question in expected}
    for answers in (offline, live):
        texts = [answer.text for answer in answers.values()]
        assert {question: answer.status for question, answer in answers.items()} == expected, texts
    for question, answer in live.items():
        for best in answer.matches[:1]:
            centers = [match.center for match in offline[question].matches]
            assert min(math.dist(convert.xyz(best.center), center) for center in centers) < 0.25, question
