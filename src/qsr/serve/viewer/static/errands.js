// Planning a way to an object, and Go and Stop where the server has a robot.
import { call } from "./api.js";
import { $, button, fill, reporting } from "./dom.js";
import { onFloor } from "./lines.js";
import { showPart } from "./stage.js";
import { on, set, startPose, state } from "./state.js";
import { THREE } from "./three.js";

async function showWay(id) {
  const start = startPose();
  if (!start) return state.drive ? "The robot's position is not known." : "Double-click the floor to say where to start.";
  const goal = await call("POST", "approach", { id, start: [start.x, start.y, start.yaw] });
  set({ way: goal.pose && { start, goal: goal.pose, path: goal.path } });
  if (goal.pose) showPart(new THREE.Box3().setFromPoints(onFloor(goal.path)));
  return goal.pose || state.drive ? goal.text : `${goal.text} Double-click the floor to start elsewhere.`;
}

// `question` is given when an answer, and not a person, picked the object.
export function errandButtons(id, note, question = {}) {
  async function go() {
    await call("POST", "drive/go", { id, ...question });
    set({ way: null });
  }
  return [state.drive && button("Go", reporting(note, go), ".go"), button("Show way", reporting(note, () => showWay(id)))];
}

function showErrand() {
  $("#robot").hidden = !state.drive;
  if (!state.drive) return;
  const { stage, result, target } = state.drive;
  const label = state.live.get(target)?.label;
  fill($("#errand"), stage === "idle" ? result || "The robot is idle." : `${stage}${label ? `: ${label}` : ""}`);
}

export function startErrands() {
  on("drive", showErrand);
  $("#stop").onclick = reporting($("#errand"), async () => {
    await call("POST", "drive/stop").catch((error) => {
      throw new Error(`Not stopped! ${error.message}`);
    });
    showErrand();
  });
}
