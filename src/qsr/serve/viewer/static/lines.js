// The camera's path, relations, and the robot with its way and goal.
import { overlay, redraw } from "./stage.js";
import { cutHeight, floorHeight, on, shown, state } from "./state.js";
import { THREE } from "./three.js";

// Returns a function that replaces the vertices.
function layer(Kind, material) {
  const drawn = new Kind(undefined, Object.assign(material, { transparent: true, depthWrite: false }));
  overlay.add(Object.assign(drawn, { frustumCulled: false, visible: false }));
  return (vertices) => {
    drawn.visible = vertices.length > 0;
    drawn.position.copy(vertices[0] ?? drawn.position);
    drawn.geometry.dispose();
    drawn.geometry = new THREE.BufferGeometry().setFromPoints(vertices.map((vertex) => vertex.clone().sub(drawn.position)));
    redraw();
  };
}

const flat = (color, opacity) =>
  layer(THREE.Mesh, new THREE.MeshBasicMaterial({ color, opacity, depthTest: false, side: THREE.DoubleSide }));

const track = layer(THREE.LineSegments, new THREE.LineBasicMaterial({ color: 0x8fd3ff, opacity: 0.85 }));
const links = layer(THREE.LineSegments, new THREE.LineBasicMaterial({ color: 0xd9a6ff, depthTest: false }));
const [way, goal, robot] = [flat(0x3ddc97, 0.9), flat(0x3ddc97, 1), flat(0xffffff, 1)];

const steps = (points) => points.slice(1).map((point, at) => [points[at], point]);

function drawTrack() {
  const [paths, cut] = [(state.options.track && state.cloud?.paths) || [], cutHeight()];
  const below = paths.flatMap(steps).filter(([from]) => from[2] <= cut);
  track(below.flat().map((point) => new THREE.Vector3(...point)));
}

export function drawnRelations() {
  const wanted = ([source, , target]) => state.options.relations || [source, target].includes(state.selected);
  return (state.past ? [] : state.relations.filter(wanted))
    .map(([source, name, target]) => ({ source: shown().get(source), relation: name.replace("_", " "), target: shown().get(target) }))
    .filter(({ source, target }) => source && target);
}

export function onFloor(places) {
  const floor = floorHeight();
  return places.map(([x, y]) => new THREE.Vector3(x, y, floor).applyMatrix4(state.level).setZ(floor + 0.03));
}

function ribbon(points, width) {
  return steps(points).flatMap(([from, to]) => {
    const side = new THREE.Vector3(from.y - to.y, to.x - from.x, 0).setLength(width / 2);
    const [a, b, c, d] = [from.clone().add(side), from.clone().sub(side), to.clone().add(side), to.clone().sub(side)];
    return [a, b, c, b, c, d];
  });
}

// A ring around an arrowhead.
function marker(pose) {
  if (!pose) return [];
  const [middle] = onFloor([[pose.x, pose.y]]);
  const at = (radius, angle) => middle.clone().add({ x: radius * Math.cos(pose.yaw + angle), y: radius * Math.sin(pose.yaw + angle), z: 0 });
  const ring = ribbon(Array.from({ length: 33 }, (_, step) => at(0.24, (step * Math.PI) / 16)), 0.045);
  return [...ring, at(0.18, 0), at(0.15, 2.4), at(0.04, Math.PI), at(0.18, 0), at(0.15, -2.4), at(0.04, Math.PI)];
}

function drawWay() {
  const errand = state.drive && state.drive.stage !== "idle" ? state.drive : state.way;
  way(ribbon(onFloor(errand?.path ?? []), 0.06));
  goal(marker(errand?.goal));
  robot(marker(state.drive?.pose ?? state.way?.start ?? state.start));
}

export function startLines() {
  on("cloud options", drawTrack);
  on("live past selected options relations", () => links(drawnRelations().flatMap(({ source, target }) => [source.position, target.position])));
  on("cloud drive way start", drawWay);
}
