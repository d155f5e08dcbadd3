// The map's voxels, as one set of points.
import { STRUCTURE, surfaceColor } from "./colors.js";
import { pixelsPerMetre, redraw, solids } from "./stage.js";
import { cutHeight, goesWithCeiling, on, shown, state } from "./state.js";
import { THREE } from "./three.js";

// Metres above the floor.
const LOW_WALL = 1.15;
const OVERHEAD = 2.1;

// The format is that of cloud.py.
export function unpackCloud(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  const rows = new THREE.InterleavedBuffer(new Float32Array(buffer, 4 + length), 4);
  const position = new THREE.InterleavedBufferAttribute(rows, 3, 0);
  const origin = new THREE.Vector3(...header.origin);
  const bounds = new THREE.Box3().setFromBufferAttribute(position).translate(origin);
  const rise = new THREE.InterleavedBufferAttribute(rows, 1, 3);
  const [owners, overhead] = [new Set(), new Set()];
  eachGroup(header, ({ kind, id }, start, end) => {
    if (kind === "object") owners.add(id);
    let row = start;
    while (row < end && rise.getX(row) > OVERHEAD) row++;
    if (kind === "object" && row === end) overhead.add(id);
  });
  return { ...header, origin, bounds, owners, overhead, position, rise };
}

// A tint's alpha is 0 for a hidden point, a half for structure and 1 for an object.
const vertexShader = `
  attribute vec4 tint;
  attribute float rise, spacing;
  uniform float pixelsPerMetre, cut, wallHeight;
  varying vec3 shade;
  void main() {
    vec4 seen = modelViewMatrix * vec4(position, 1.0);
    bool structure = tint.a < 0.75;
    bool hidden = tint.a == 0.0 || position.z > cut || (structure && rise > wallHeight);
    gl_Position = hidden ? vec4(2.0, 2.0, 2.0, 1.0) : projectionMatrix * seen;
    gl_PointSize = clamp(1.85 * spacing * pixelsPerMetre / -seen.z, 1.5, 48.0);
    shade = tint.rgb * (structure && rise > 0.1 ? mix(0.68, 1.0, min(rise / 1.15, 1.0)) : 1.0);
  }`;

const fragmentShader = `
  varying vec3 shade;
  void main() {
    if (length(gl_PointCoord - 0.5) > 0.5) discard;
    gl_FragColor = vec4(shade, 1.0);
  }`;

const uniforms = { pixelsPerMetre, cut: { value: 0 }, wallHeight: { value: 0 } };
const points = new THREE.Points(undefined, new THREE.ShaderMaterial({ uniforms, vertexShader, fragmentShader }));

function eachGroup({ groups }, visit) {
  let start = 0;
  for (const group of groups) visit(group, start, (start += group.count));
}

function rebuild() {
  const { position, rise, origin } = state.cloud;
  const spacings = new Float32Array(position.count);
  eachGroup(state.cloud, (group, start, end) => spacings.fill(group.spacing, start, end));
  points.geometry.dispose();
  points.geometry = new THREE.BufferGeometry()
    .setAttribute("position", position)
    .setAttribute("rise", rise)
    .setAttribute("spacing", new THREE.BufferAttribute(spacings, 1))
    .setAttribute("tint", new THREE.BufferAttribute(new Uint8Array(4 * position.count), 4, true));
  points.position.copy(origin);
}

function tintOf({ kind, id }) {
  if (kind !== "object") return [...STRUCTURE[kind], 128];
  // Points are today's, so in a replay they show only once their object stands where it does now.
  const [item, now] = [shown().get(id), state.live.get(id)];
  const isThere = item && now?.bounds.containsPoint(item.position);
  return isThere && !goesWithCeiling(item) ? [...surfaceColor(item), 255] : [0, 0, 0, 0];
}

function paint() {
  if (!state.cloud) return;
  const { tint } = points.geometry.attributes;
  const packed = new Uint32Array(tint.array.buffer);
  const one = new Uint32Array(1);
  const channels = new Uint8Array(one.buffer);
  eachGroup(state.cloud, (group, start, end) => {
    channels.set(tintOf(group));
    packed.fill(one[0], start, end);
  });
  tint.needsUpdate = true;
  points.visible = state.options.cloud;
  uniforms.cut.value = Math.min(cutHeight() - points.position.z, 1e9);
  uniforms.wallHeight.value = state.options.walls ? 1e9 : LOW_WALL;
  redraw();
}

export function startCloud() {
  solids.add(Object.assign(points, { frustumCulled: false, visible: false }));
  on("cloud", rebuild);
  on("cloud live past selected lit options", paint);
}
