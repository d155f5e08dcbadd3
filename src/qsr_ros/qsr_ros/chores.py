"""The navigator's `qsr/do_task`: a plan first, beside whatever runs, and then an errand to carry it out."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from qsr_interfaces.action import DoTask
from rclpy.action.server import ServerGoalHandle
from visualization_msgs.msg import MarkerArray

from qsr.acting.errand import Outcome
from qsr.acting.robot import Code
from qsr.acting.tasks.running import Chore, Headway, Result
from qsr.acting.tasks.steps import Plan
from qsr.errors import InputError
from qsr.grounding.grounder import Grounder
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore
from qsr_ros import convert, task_messages, visuals
from qsr_ros.errands import SHUTTING_DOWN, Errands, failure, result_fields
from qsr_ros.ros_arm import RosArm
from qsr_ros.ros_robot import Links, RosRobot
from qsr_ros.threads import Handover
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import Leash

_CHANGED = "The plan is no longer the one that was shown, so I did not begin."


class Chores:
    def __init__(self, links: Links, handover: Handover, grounder: Grounder, errands: Errands) -> None:
        self.links, self.handover, self.grounder, self.errands = links, handover, grounder, errands
        self._planners = ThreadPoolExecutor(2)
        self._markers = links.node.create_publisher(MarkerArray, "qsr/task_markers", LATCHED)
        self._running = 0
        errands.serve(DoTask, "qsr/do_task", self._on_do_task)

    def draw(self, markers: MarkerArray) -> None:
        """From any thread."""
        self.handover.soon(lambda: self._markers.publish(markers))

    async def _on_do_task(self, handle: ServerGoalHandle) -> DoTask.Result:
        job = _Job(self, handle)
        if handle.request.execute:
            outcome = await self._execute(handle, job)
        else:
            outcome = await self._plan(job, Leash())
            if not self._running:
                self.draw(job.drawing or visuals.plan(job.plan.frame))
        return job.message(self.errands.conclude(handle, outcome))

    async def _plan(self, job: "_Job", leash: Leash) -> Outcome:
        return await self.handover.result(self._planners.submit(job.vet, leash)) or failure(SHUTTING_DOWN)

    async def _execute(self, handle: ServerGoalHandle, job: "_Job") -> Outcome:
        # Until it is stopped, another errand moves the robot and perhaps things, and so outdates the plan.
        anew = self.errands.busy
        with self.errands.waiting(handle) as leash:
            outcome = await self._plan(job, leash)
        if leash.halt or outcome.code is not Code.NONE:
            return failure(leash.halt) if leash.halt else outcome
        self._running += 1
        outcome = await self.errands.carry_out(handle, partial(job.run, anew))
        self._running -= 1
        return outcome


class _Job:
    """One goal. `vet` and `run` block, each on a thread other than the executor's."""

    def __init__(self, chores: Chores, handle: ServerGoalHandle) -> None:
        self._chores, self._handle, self._goal = chores, handle, handle.request
        self.plan = Plan("not_found", "", "")
        self.drawing: MarkerArray | None = None
        self._result: Result | None = None
        self._headway: Headway | None = None
        self._scene, self._z = SceneMap(), 0.0

    def vet(self, leash: Leash) -> Outcome:
        try:
            with self._chore(leash) as chore:
                return self._plan(chore, leash)
        except Exception as error:
            return failure(error)

    def run(self, anew: bool, leash: Leash) -> Outcome:
        try:
            with self._chore(leash) as chore:
                if anew and (outcome := self._plan(chore, leash)).code is not Code.NONE:
                    return outcome
                result = self._result = chore.run(self.plan)
                return Outcome(result.code, result.text)
        finally:
            self._chores.draw(visuals.plan(self.plan.frame))

    def message(self, outcome: Outcome) -> DoTask.Result:
        plan, result = self.plan, self._result
        return DoTask.Result(
            **result_fields(outcome, "done" if self._goal.execute else "planned"),
            frame=plan.frame,
            steps=task_messages.step_messages(plan.steps),
            objections=[objection.text for objection in plan.objections],
            unchecked=list(plan.unchecked),
            matches=convert.match_messages(outcome.matches),
            done=task_messages.step_messages(result.done if result else ()),
            replans=result.replans if result else 0,
            holding="" if result is None or result.holding is None else str(result.holding),
        )

    @contextmanager
    def _chore(self, leash: Leash) -> Iterator[Chore]:
        links, node = self._chores.links, self._chores.links.node
        if not self._goal.text.strip():
            raise InputError("say what to do, as in: put the mug on the table")
        node.current_scene()  # It says so if nothing is mapped yet.
        with MapStore.open(node.map_folder) as store:
            robot, arm = (
                RosRobot(links, store.scene, leash),
                RosArm(links.arm, store.scene.frame, leash, self._send),
            )
            self._scene, self._z = store.scene, robot.stance().z or 0.0
            yield Chore(store, robot, arm, node.settings.robot, self._chores.grounder, self._on_headway)

    def _plan(self, chore: Chore, leash: Leash) -> Outcome:
        goal = self._goal
        plan = self.plan = chore.plan(goal.text, among=goal.among, viewpoint=convert.viewpoint(goal) or None)
        if plan.status != "found":
            return Outcome(
                Code[plan.status.upper()], plan.text, matches=task_messages.rivals(plan, self._scene)
            )
        if goal.shown and not task_messages.is_as_shown(plan, goal.shown):
            return Outcome(Code.BAD_REQUEST, _CHANGED)
        if goal.execute and any(step.action in ("pick", "place", "move") for step in plan.steps):
            self._chores.links.arm.require(leash)
        self.drawing = task_messages.markers(plan, self._scene, self._z)
        return Outcome(Code.NONE, plan.text)

    def _on_headway(self, now: Headway) -> None:
        last, self._headway = self._headway, now
        if last is None or last.plan is not now.plan or last.step != now.step:
            self._chores.draw(task_messages.markers(now.plan, self._scene, self._z, now.step))
        self._send(now.drive.stage if now.drive else now.plan.steps[now.step].action)

    def _send(self, stage: str) -> None:
        if (now := self._headway) is None:
            return
        feedback = DoTask.Feedback(
            steps=task_messages.step_messages(now.plan.steps), step=now.step, stage=stage, why=now.why
        )
        if now.drive:
            feedback.drive = [self._chores.errands.show(now.plan.frame, self._z, now.drive)]
        self._chores.handover.soon(partial(self._handle.publish_feedback, feedback))
