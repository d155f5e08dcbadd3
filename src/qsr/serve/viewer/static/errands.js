// Planning a way to an object, and Go and Stop where the server has a robot.
import { call } from "./api.js";
import { $, button, fill, reporting } from "./dom.js";
import { onFloor } from "./lines.js";
import { previewButton } from "./previews.js";
import { showPart } from "./stage.js";
import { on, set, startPose, state } from "./state.js";
import { THREE } from "./three.js";

async function showWay(id) {
  const start = startPose();
  if (!start) return state.drive ? "The robot's position is not known." : "Double-click the floor to say where to start.";
  const { bounds } = state.live.get(id) ?? {};
  const goal = await call("POST", "approach", { id, start: [start.x, start.y, start.yaw] });
  set({ way: goal.pose && { start, goal: goal.pose, path: goal.path } });
  if (goal.pose) showPart(new THREE.Box3().setFromPoints(onFloor(goal.path)).union(bounds), 1.2);
  return goal.pose || state.drive ? goal.text : `${goal.text} Double-click the floor to start elsewhere.`;
}

let orders = 0;
let lastOrder;

// `question` is given when an answer, and not a person, picked the object. The map may have changed since.
async function go(id, question) {
  const mine = ++orders;
  if (question && !(await call("POST", "viewer/sure", question)).includes(id)) {
    throw new Error("That answer is not sure enough to drive on. Click the object itself to go there.");
  }
  if (mine !== orders) return; // A later Go or Stop stands.
  lastOrder = "go";
  await call("POST", "robot/go", { id });
  set({ way: null });
  if (lastOrder === "stop") await stop(); // It may have overtaken this call on the way.
}

async function stop() {
  [orders, lastOrder] = [orders + 1, "stop"];
  await call("POST", "robot/stop").catch((error) => {
    throw new Error(`Not stopped! ${error.message}`);
  });
  showErrand();
}

export const errandButtons = (id, note, question) => [
  state.drive?.enabled && button("Go", reporting(note, () => go(id, question)), ".go"),
  button("Show way", reporting(note, () => showWay(id))),
  previewButton(id),
];

function showErrand() {
  $("#robot").hidden = !state.drive;
  if (!state.drive) return;
  const { stage, result, target, enabled } = state.drive;
  $("#stop").hidden = !enabled;
  const label = state.live.get(target)?.label;
  fill($("#errand"), stage === "idle" ? result || "The robot is idle." : `${stage}${label ? `: ${label}` : ""}`);
}

export function startErrands() {
  on("drive", showErrand);
  $("#stop").onclick = reporting($("#errand"), stop);
}
