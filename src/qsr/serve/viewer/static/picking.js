// From the pointer to an object, or to a place on the floor.
import { idOfLabelAt } from "./labels.js";
import { camera, canvas, size } from "./stage.js";
import { floorHeight, set, state, uncut } from "./state.js";
import { THREE } from "./three.js";

const SLACK = 0.004; // Radians by which a small thing may be missed.

function rayOf({ offsetX, offsetY }) {
  const caster = new THREE.Raycaster();
  caster.setFromCamera({ x: (2 * offsetX) / size.x - 1, y: 1 - (2 * offsetY) / size.y }, camera);
  return caster.ray;
}

// The distance at which the ray enters the object's box, if it does.
function entry(ray, item) {
  const slack = SLACK * item.position.distanceTo(ray.origin);
  if (ray.distanceToPoint(item.position) > item.length / 2 + slack) return undefined;
  const back = item.turn.clone().invert();
  const local = new THREE.Ray(ray.origin.clone().sub(item.position).applyQuaternion(back), ray.direction.clone().applyQuaternion(back));
  const box = new THREE.Box3().setFromCenterAndSize(new THREE.Vector3(), item.extent).expandByScalar(slack);
  return local.intersectBox(box, new THREE.Vector3())?.distanceTo(local.origin);
}

// The nearest, unless a smaller thing lies within its box, as a book does in its shelf's.
function idAt(event) {
  const labelled = idOfLabelAt(event.offsetX, event.offsetY);
  if (labelled !== undefined) return labelled;
  const ray = rayOf(event);
  const hits = uncut().map((item) => ({ item, at: entry(ray, item) })).filter((hit) => hit.at !== undefined);
  if (!hits.length) return null;
  const nearest = hits.reduce((a, b) => (b.at < a.at ? b : a)).item;
  const inside = hits.map((hit) => hit.item).filter((item) => nearest.bounds.containsPoint(item.position));
  return inside.reduce((a, b) => (b.length < a.length ? b : a), nearest).id;
}

function chooseStart(event) {
  const point = rayOf(event).intersectPlane(new THREE.Plane(camera.up, -floorHeight()), new THREE.Vector3());
  if (!point || state.drive || idAt(event) !== null) return;
  const { x, y } = point.applyMatrix4(state.level.clone().invert());
  set({ start: { x, y, yaw: 0 }, way: null });
}

export function startPicking() {
  let pressed;
  const hover = (hovered) => {
    canvas.style.cursor = hovered === null ? "" : "pointer";
    if (hovered !== state.hovered) set({ hovered });
  };
  canvas.addEventListener("pointerdown", (event) => (pressed = event));
  canvas.addEventListener("click", (event) => {
    const dragged = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 6;
    if (!dragged && !state.past) set({ selected: idAt(event) });
  });
  canvas.addEventListener("dblclick", chooseStart);
  canvas.addEventListener("pointermove", (event) => hover(event.buttons ? null : idAt(event)));
  canvas.addEventListener("pointerleave", () => hover(null));
}
