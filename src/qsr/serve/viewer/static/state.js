// What the page knows, and who is told when it changes. Positions are levelled: z is up.
import { THREE } from "./three.js";

export const state = {
  ready: false, // The first objects and points have come.
  about: null, // The server's last word on the map.
  level: new THREE.Matrix4(), // From the map's frame.
  live: new Map(),
  past: null, // The objects of an earlier moment, during a replay.
  events: [],
  cloud: null,
  relations: [],
  selected: null,
  hovered: null,
  lit: new Map(), // From id to "found", "doubt" or "listed".
  start: null, // Where a way begins, if the user chose.
  way: null,
  drive: null,
  options: {},
};

const listeners = [];

export const on = (names, listener) => listeners.push([names.split(" "), listener]);

export function set(changes) {
  Object.assign(state, changes);
  for (const [names, listener] of listeners) if (names.some((name) => name in changes)) listener();
}

export const shown = () => state.past ?? state.live;

const MARKER = 0.16; // The side of an object that is only a point.

export function placed(record) {
  const position = new THREE.Vector3(...record.center).applyMatrix4(state.level);
  const turn = new THREE.Quaternion().setFromRotationMatrix(state.level);
  turn.multiply(new THREE.Quaternion(...record.orientation).normalize());
  const extent = new THREE.Vector3(...(record.size ?? [MARKER, MARKER, MARKER])).max({ x: 0.02, y: 0.02, z: 0.02 });
  const pose = new THREE.Matrix4().compose(position, turn, extent);
  const bounds = new THREE.Box3().setFromCenterAndSize({ x: 0, y: 0, z: 0 }, { x: 1, y: 1, z: 1 }).applyMatrix4(pose);
  return { ...record, position, turn, extent, bounds, length: extent.length() };
}

export const boundsOf = (items) => [...items].reduce((all, item) => all.union(item.bounds), new THREE.Box3());

export function mapBounds() {
  const bounds = boundsOf(state.live.values());
  return state.cloud ? bounds.union(state.cloud.bounds) : bounds;
}

// Above this height nothing is drawn.
export function cutHeight() {
  if (state.options.cut >= 1) return Infinity;
  const { min, max } = mapBounds();
  return min.z + state.options.cut * (max.z - min.z);
}

export const goesWithCeiling = ({ id }) => !state.options.overhead && state.cloud?.overhead.has(id) && !emphasis(id);

export function uncut() {
  const cut = cutHeight();
  return [...shown().values()].filter((item) => item.bounds.min.z <= cut && !goesWithCeiling(item));
}

// Groups of objects that share a label or a room, the largest first.
export function groupedBy(field) {
  const groups = new Map();
  for (const item of shown().values()) {
    if (!item[field]) continue;
    if (!groups.has(item[field])) groups.set(item[field], []);
    groups.get(item[field]).push(item);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length || b[1][0].length - a[1][0].length);
}

export const emphasis = (id) => (id === state.selected ? "selected" : state.lit.get(id));

export const floorHeight = () => state.cloud?.floor ?? (state.live.size ? mapBounds().min.z : 0);

// Where a way begins: at the robot, at the place that the user chose, or where the camera last stood.
export const startPose = () => (state.drive ? state.drive.pose : (state.start ?? state.cloud?.last_pose));
