// The camera. A frame is drawn only when something has changed.
import { $ } from "./dom.js";
import { Painter } from "./painter.js";
import { mapBounds, on, state } from "./state.js";
import { OrbitControls, THREE } from "./three.js";

export const canvas = $("#stage canvas");
export const camera = new THREE.PerspectiveCamera(35);
export const size = new THREE.Vector2(1, 1); // In CSS pixels.
export const solids = new THREE.Scene(); // Shaded by depth.
export const overlay = new THREE.Scene();
export const pixelsPerMetre = { value: 1 }; // A uniform: device pixels, at a distance of 1 m.
export const afterFrame = [];

const SLANTED = new THREE.Vector3(0.18, -0.66, 0.9).normalize();
export const ABOVE = new THREE.Vector3(0, -0.001, 1).normalize();
const FLIGHT_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 450;

camera.up.set(0, 0, 1);
camera.position.copy(SLANTED).multiplyScalar(10);
const controls = new OrbitControls(camera, canvas);
Object.assign(controls, { zoomToCursor: true, screenSpacePanning: false, minDistance: 0.3, maxPolarAngle: Math.PI * 0.49 });

let painter, flight;
let settling; // A timer that runs while a slow painter's camera moves.
let reach = 10;
let asked = false;
let steered = false;

export function redraw() {
  if (asked || !painter || !state.ready) return;
  asked = true;
  requestAnimationFrame(draw);
}

function moved() {
  clearTimeout(settling);
  const settle = () => {
    settling = null;
    redraw();
  };
  settling = painter.isSlow && steered && setTimeout(settle, 500);
  redraw();
}

function draw() {
  flight?.();
  const distance = controls.getDistance();
  Object.assign(camera, { near: distance / 50, far: 3 * distance + 2 * reach });
  camera.updateProjectionMatrix();
  painter.paint(solids, overlay, camera, size, Boolean(settling));
  for (const listener of afterFrame) listener();
  asked = false;
  if (flight) redraw();
}

function resize() {
  size.set(canvas.clientWidth || 1, canvas.clientHeight || 1);
  camera.aspect = size.x / size.y;
  keepInView();
}

// What to look at, and from how far along `direction`, so that a box just fills the view.
function framing(bounds, direction) {
  const right = camera.up.clone().cross(direction).normalize();
  const half = bounds.getSize(new THREE.Vector3()).multiplyScalar(0.5);
  const sign = (bit) => (bit ? 1 : -1);
  const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => half.clone().multiply({ x: sign(n & 1), y: sign(n & 2), z: sign(n & 4) }));
  const tall = 0.96 * Math.tan((camera.fov * Math.PI) / 360);
  const target = bounds.getCenter(new THREE.Vector3());
  let distance = 2;
  for (const [axis, slope] of [[right, tall * camera.aspect], [direction.clone().cross(right), tall]]) {
    const [high, low] = [1, -1].map((side) => Math.max(...corners.map((at) => side * at.dot(axis) + slope * at.dot(direction))));
    target.addScaledVector(axis, (high - low) / 2);
    distance = Math.max(distance, (high + low) / 2 / slope);
  }
  return { target, distance };
}

function fly(bounds, direction, ms) {
  if (bounds.isEmpty()) return;
  const { target, distance } = framing(bounds, direction);
  const position = target.clone().addScaledVector(direction, distance);
  const [fromTarget, fromPosition, began] = [controls.target.clone(), camera.position.clone(), performance.now()];
  flight = () => {
    const share = ms ? THREE.MathUtils.smoothstep(performance.now() - began, 0, ms) : 1;
    controls.target.lerpVectors(fromTarget, target, share);
    camera.position.lerpVectors(fromPosition, position, share);
    controls.update();
    if (share === 1) flight = null;
  };
  redraw();
}

// The map's longer side goes across a wide window, and up a tall one.
function wholeView(bounds) {
  const turned = SLANTED.clone().applyAxisAngle(camera.up, Math.PI / 2);
  return framing(bounds, turned).distance < 0.9 * framing(bounds, SLANTED).distance ? turned : SLANTED;
}

export function showAll(direction) {
  const bounds = mapBounds();
  steered = Boolean(direction);
  fly(bounds, direction ?? wholeView(bounds), FLIGHT_MS);
}

// With some of its surroundings, and from the side that the user looks from.
export function showPart(bounds, margin = 1.8) {
  steered ||= !bounds.isEmpty();
  const direction = camera.position.clone().sub(controls.target).normalize();
  fly(bounds.clone().expandByVector({ x: margin, y: margin, z: 0 }), direction, FLIGHT_MS);
}

// A growing map stays in view until the user takes the camera.
function keepInView() {
  const bounds = mapBounds();
  reach = bounds.getSize(new THREE.Vector3()).length() + 10;
  if (!steered) fly(bounds, wholeView(bounds), 0);
  redraw();
}

export function startStage() {
  painter = new Painter(canvas, pixelsPerMetre);
  controls.addEventListener("change", moved);
  controls.addEventListener("start", () => ([steered, flight] = [true, null]));
  canvas.addEventListener("webglcontextrestored", redraw);
  new ResizeObserver(resize).observe(canvas);
  on("live cloud ready", keepInView);
  resize();
}
