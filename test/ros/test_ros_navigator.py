"""One navigator, on an imported map, against a mock Nav2."""

import json
import math
import signal

import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Point, Pose
from nav2_msgs.action import NavigateToPose
from nav2_msgs.msg import CostmapFilterInfo
from nav_msgs.msg import OccupancyGrid
from qsr_interfaces.action import Explore, GoTo
from qsr_interfaces.srv import Approach, Grasps
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

import qsr
from mock_robot import Goals, MockRobot, make_map, qsr_command
from qsr.acting.robot import Code
from qsr.geometry.grids import LETHAL, Pose2
from qsr.scene import corrections
from qsr_ros import convert
from qsr_ros.player import start_node
from qsr_ros.topics import LATCHED


@pytest.fixture(scope="module")
def running(new_player, tmp_path_factory):
    with new_player() as player:
        robot = MockRobot(player)
        robot.serve()
        robot.map = make_map(tmp_path_factory.mktemp("map"))
        parameters = {"map": robot.map, "robot.stall_seconds": 4}
        parameters["robot.look_seconds"] = 600  # To wait for the absent mapper is to fail.
        player.watched += [start_node(name, parameters) for name in ("navigator", "grounding")]
        robot.go_to = Goals(player, GoTo, "/qsr/go_to")
        player.wait(lambda: approach(robot, id="mug").poses)
        yield robot
        assert player.stop_nodes() == [0, 0]


@pytest.fixture
def robot(running):
    running.reset()
    running.player.spin(0.2)
    yield running
    assert not running.driving


def approach(robot, **fields):
    return robot.player.call(Approach, "/qsr/approach", **fields)


def under_way(robot, *script, **fields):
    robot.reset(*script)
    handle = robot.go_to.send(**fields or {"id": "mug"})
    robot.player.wait(lambda: robot.driving)
    return handle


def test_the_error_codes_are_the_librarys():
    assert {code.name: getattr(GoTo.Result, code.name) for code in Code} == {c.name: c.value for c in Code}


def test_approach_ranks_poses_and_moves_nothing(robot):
    reply = approach(robot, text="the mug")
    assert (reply.status, reply.id, reply.poses[0].header.frame_id) == ("found", "mug", "map")
    assert len(reply.poses) == len(reply.path_lengths) > 1
    assert approach(robot, text="a chair").id == "near"
    assert approach(robot, text="a chair", start=[Pose(position=Point(y=-2.5))]).id == "far"
    assert approach(robot, text="the chair", among=["far"]).id == "far"
    assert approach(robot, id="mug", start=[Pose(position=Point(x=math.nan))]).status == "bad_request"
    assert approach(robot, id="mug", start=[Pose(position=Point(x=50.0))]).status == "unlocalised"
    assert not robot.goals


def test_grasps_are_ranked_and_drawn_and_move_nothing(robot):
    drawn = []
    listener = robot.player.node.create_subscription(MarkerArray, "/qsr/grasp_markers", drawn.append, LATCHED)
    reply = robot.player.call(Grasps, "/qsr/grasps", text="the mug")
    assert (reply.status, reply.id, reply.poses[0].header.frame_id) == ("found", "mug", "map")
    assert len(reply.poses) == len(reply.bases) == len(reply.openings) > 1
    assert math.dist(convert.xyz(reply.poses[0].pose.position), (3, 0, 0.8)) < 0.05
    robot.player.wait(lambda: drawn)
    assert sum(marker.type == Marker.CUBE for marker in drawn[-1].markers) == 3 * len(reply.poses)
    refused = robot.player.call(Grasps, "/qsr/grasps", id="table")
    assert refused.status == "too_wide" and not refused.poses
    robot.player.wait(lambda: [marker.action for marker in drawn[-1].markers] == [Marker.DELETEALL])
    assert robot.player.call(Grasps, "/qsr/grasps").status == "bad_request"
    assert not robot.goals
    robot.player.node.destroy_subscription(listener)


def test_it_arrives_facing_the_object_and_does_not_wait_for_a_mapper_that_is_not_there(robot):
    handle = robot.go_to.send(text="go to the mug")
    result = robot.go_to.result(handle)
    assert (result.status, result.error_code, result.id, result.seen) == ("arrived", 0, "mug", False)
    assert handle.ended.result().status == GoalStatus.STATUS_SUCCEEDED
    x, y, yaw = robot.pose
    assert math.hypot(3 - x, y) < 1.3 and abs(math.remainder(math.atan2(-y, 3 - x) - yaw, math.tau)) < 0.1
    assert ("driving", "mug") in {(f.progress.stage, f.progress.label) for f in robot.go_to.feedback}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"text": "the chair"}, "ambiguous"),
        ({"text": "the mug on the chair"}, "partial"),
        ({"text": "the piano"}, "not_found"),
        ({"text": "the piano", "search": True}, "no_map"),
        ({"id": "7"}, "not_found"),
        ({}, "bad_request"),
        ({"id": "mug", "seconds": math.nan}, "bad_request"),
    ],
)
def test_a_refusal_moves_nothing(robot, fields, status):
    assert robot.go_to.run(**fields).status == status
    assert not robot.goals


def test_an_unlocalised_map_moves_nothing(robot):
    with qsr.MapStore.open(robot.map) as store:
        store.start_run("test")
        store.set_problem("the poses do not fit the map")
        result = robot.go_to.run(id="mug")
        store.set_problem(None)
    assert result.error_code == GoTo.Result.UNLOCALISED and not robot.goals


def test_exploring_without_a_mapper_moves_nothing(robot):
    assert Goals(robot.player, Explore, "/qsr/explore").run().status == "no_map" and not robot.goals


def test_stale_tf_stops_a_drive_and_starts_none(robot):
    handle = under_way(robot, "hangs")
    robot.localised = False
    assert robot.go_to.result(handle).status == "stale_tf" and robot.cancelled == 1
    assert robot.go_to.run(id="mug").status == "stale_tf" and len(robot.goals) == 1


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [("rejects", "nav2_rejected"), ("aborts", "nav2_failed"), ("falls short", "fell_short")],
)
def test_a_failing_nav2_is_named_after_other_poses_were_tried(robot, behaviour, status):
    robot.reset(behaviour)
    assert robot.go_to.run(id="near").status == status
    assert len(set(robot.goals)) > 1


def test_a_hung_drive_is_cancelled_for_the_next_pose_and_questions_are_answered_meanwhile(robot):
    handle = under_way(robot, "hangs", "arrives")
    assert robot.player.ask("the mug").status == approach(robot, id="far").status == "found"
    assert not handle.ended.done()
    assert robot.go_to.result(handle).status == "arrived"
    assert robot.cancelled == 1 and robot.goals[0] != robot.goals[1]


def test_cancel_stops_the_robot_and_clears_the_markers(robot):
    drawn = []
    listener = robot.player.node.create_subscription(MarkerArray, "/qsr/plan", drawn.append, 10)
    handle = under_way(robot, "hangs")
    robot.player.wait(lambda: drawn and {m.ns for m in drawn[-1].markers} >= {"answer", "goal", "path"})
    handle.cancel_goal_async()
    assert robot.go_to.result(handle).status == "cancelled" and robot.cancelled == 1
    assert handle.ended.result().status == GoalStatus.STATUS_CANCELED
    robot.player.wait(lambda: [marker.action for marker in drawn[-1].markers] == [Marker.DELETEALL])
    robot.player.node.destroy_subscription(listener)


def test_a_goal_that_nav2_accepts_late_is_cancelled_too(robot):
    robot.reset("accepts late")
    handle = robot.go_to.send(id="mug")
    robot.player.wait(lambda: robot.goals)
    handle.cancel_goal_async()
    assert robot.go_to.result(handle).status == "cancelled"
    robot.player.wait(lambda: robot.cancelled)


def test_a_stop_that_nav2_ignores_is_not_claimed(robot):
    handle = under_way(robot, "deaf")
    assert not robot.player.call(Trigger, "/qsr/stop").success
    assert "may still be moving" in robot.go_to.result(handle).text
    robot.abort_oldest()


def test_a_new_goal_preempts_unless_it_is_malformed(robot):
    first = under_way(robot, "hangs", "arrives")
    assert robot.go_to.run().status == "bad_request" and robot.driving
    assert robot.go_to.run(id="far").status == "arrived"
    assert robot.go_to.result(first).status == "preempted" and robot.cancelled == 1


def test_a_refused_goal_leaves_the_robot_stopped(robot):
    first = under_way(robot, "hangs")
    assert robot.go_to.run(text="the chair").status == "ambiguous" and not robot.driving
    assert robot.go_to.result(first).status == "preempted"


def test_the_robot_is_left_to_whoever_gives_nav2_another_goal(robot):
    handle = under_way(robot, "hangs")
    Goals(robot.player, NavigateToPose, "/navigate_to_pose").send(pose=convert.stamped(Pose2(1, 1), "map"))
    robot.abort_oldest()
    assert robot.go_to.result(handle).status == "preempted" and len(robot.goals) == 2
    robot.abort_oldest()


def test_the_solids_cover_a_table_and_forget_what_is_removed(robot):
    node, infos, masks = robot.player.node, [], []
    node.create_subscription(CostmapFilterInfo, "/qsr/solids_info", infos.append, LATCHED)
    robot.player.wait(lambda: infos)
    node.create_subscription(OccupancyGrid, infos[0].filter_mask_topic, masks.append, LATCHED)

    def blocked(*point):
        grid = masks and convert.grid(masks[-1])
        return grid and grid.sample(grid.cells, Pose2(*point).position) == LETHAL

    with qsr.MapStore.open(robot.map) as store:
        box = corrections.add_object(store, {"label": "box", "center": [-3, 0, 0.7], "size": [1, 1, 0.1]})
        robot.player.wait(lambda: blocked(3.5, 0.4) and blocked(-3, 0) and not blocked(1, 0))
        corrections.remove_object(store, box.id)
    robot.player.wait(lambda: not blocked(-3, 0))
    assert min(masks[-1].info.width, masks[-1].info.height) >= 240


def test_an_answer_is_drawn_for_a_while(robot):
    drawn = []
    robot.player.node.create_subscription(MarkerArray, "/qsr/answer", drawn.append, 1)
    robot.player.wait(lambda: robot.player.ask("the chair") and drawn)
    assert [marker.lifetime.sec > 0 for marker in drawn[0].markers] == [False, True, True]


def test_qsr_go_offers_numbered_choices(robot):
    code, printed = qsr_command(robot.player, "go", "the", "chair", typed="9\n2\n")
    second = next(line for line in printed.splitlines() if line.startswith("  2)")).split()[2]
    assert code == 0 and f"arrived: I am at the chair (id {second})" in printed


def test_qsr_go_prints_json_and_asks_nothing(robot):
    code, printed = qsr_command(robot.player, "go", "the chair", "--json", typed="1\n")
    result = json.loads(printed)
    assert (code, result["status"], len(result["matches"]), robot.goals) == (3, "ambiguous", 2, [])


def test_ctrl_c_in_qsr_go_stops_the_robot(robot):
    def interrupt(process):
        robot.player.wait(lambda: robot.driving)
        process.send_signal(signal.SIGINT)

    robot.reset("hangs")
    code, printed = qsr_command(robot.player, "go", "the mug", meanwhile=interrupt)
    assert (code, printed.split(":")[0], len(robot.goals)) == (130, "cancelled", robot.cancelled)


def test_qsr_stop_ends_anothers_goal(robot):
    handle = under_way(robot, "hangs")
    assert qsr_command(robot.player, "stop") == (0, "stopped: Stopped.\n")
    assert robot.go_to.result(handle).status == "cancelled"
