// Every object's box, in a few instanced draws however many there are.
import { EMPHASIS, lineColor, surfaceColor } from "./colors.js";
import { overlay, redraw, solids } from "./stage.js";
import { emphasis, on, shown, state, uncut } from "./state.js";
import { THREE } from "./three.js";

const vertexShader = `
  attribute vec3 center, extent;
  attribute vec4 turn, tint;
  varying vec4 shade;
  vec3 turned(vec3 v) { return v + 2.0 * cross(turn.xyz, cross(turn.xyz, v) + turn.w * v); }
  void main() {
    bool isFace = length(normal) > 0.0;
    float light = isFace ? 0.74 + 0.28 * dot(turned(normal), vec3(0.25, -0.45, 0.86)) : 1.0;
    shade = vec4(tint.rgb * light, tint.a);
    vec4 seen = modelViewMatrix * vec4(center + turned(position * extent), 1.0);
    if (!isFace) seen.xyz -= 0.09 * normalize(seen.xyz); // Or the object's own points would hide its edges.
    gl_Position = projectionMatrix * seen;
  }`;
const fragmentShader = "varying vec4 shade; void main() { gl_FragColor = shade; }";

const CUBE = new THREE.BoxGeometry();
const EDGES = new THREE.EdgesGeometry(CUBE);
const GEM = new THREE.OctahedronGeometry(0.7);

// Returns a function that replaces what is drawn, given objects and their red, green, blue and alpha.
function instances(scene, shape, options = {}) {
  const Kind = shape === EDGES ? THREE.LineSegments : THREE.Mesh;
  const drawn = new Kind(undefined, new THREE.ShaderMaterial({ vertexShader, fragmentShader, ...options }));
  scene.add(Object.assign(drawn, { frustumCulled: false, visible: false }));
  return (items, tintOf) => {
    drawn.visible = items.length > 0;
    if (!drawn.visible) return;
    const geometry = new THREE.InstancedBufferGeometry().copy(shape);
    const rows = new THREE.InstancedInterleavedBuffer(new Float32Array(14 * items.length), 14);
    const origin = drawn.position.copy(items[0].position); // A float32 cannot hold a UTM coordinate.
    items.forEach((item, row) => {
      item.position.clone().sub(origin).toArray(rows.array, 14 * row);
      item.extent.toArray(rows.array, 14 * row + 3);
      item.turn.toArray(rows.array, 14 * row + 6);
      rows.array.set(tintOf(item).map((channel) => channel / 255), 14 * row + 10);
    });
    for (const [name, width, offset] of [["center", 3, 0], ["extent", 3, 3], ["turn", 4, 6], ["tint", 4, 10]]) {
      geometry.setAttribute(name, new THREE.InterleavedBufferAttribute(rows, width, offset));
    }
    drawn.geometry.dispose();
    drawn.geometry = Object.assign(geometry, { instanceCount: items.length });
  };
}

const FAINT = { transparent: true, depthWrite: false };
const THROUGH_WALLS = { ...FAINT, depthTest: false };
const blocks = instances(solids, CUBE);
const gems = instances(solids, GEM);
const outlines = instances(overlay, EDGES, FAINT);
const glows = instances(overlay, CUBE, THROUGH_WALLS);
const marks = instances(overlay, EDGES, THROUGH_WALLS);
const hover = instances(overlay, EDGES, THROUGH_WALLS);

function rebuild() {
  const items = uncut();
  const hasPoints = (item) => state.options.cloud && state.cloud?.owners.has(item.id);
  // In a replay, one that has since gone has lost its points, and a block would stand out.
  const isBlock = (item) => !hasPoints(item) && (state.live.has(item.id) || state.cloud?.owners.size === 0);
  const boxed = state.options.boxes ? items.filter((item) => item.size) : [];
  const marked = items.filter((item) => emphasis(item.id));
  // A line is one device pixel wide, so a fine screen needs it stronger.
  const strength = (state.lit.size ? 110 : 170) + (devicePixelRatio > 1.4 ? 85 : 0);
  const solid = (item) => [...surfaceColor(item), 255];
  blocks(boxed.filter(isBlock), solid);
  gems(items.filter((item) => !item.size && !hasPoints(item)), solid);
  outlines(boxed.filter((item) => !isBlock(item)), (item) => [...lineColor(item), strength]);
  glows(marked, (item) => [...EMPHASIS[emphasis(item.id)], 50]);
  marks(marked, (item) => [...EMPHASIS[emphasis(item.id)], 255]);
  redraw();
}

export function startBoxes() {
  on("cloud live past selected lit options", rebuild);
  on("hovered live past", () => {
    hover([shown().get(state.hovered)].filter(Boolean), () => [255, 255, 255, 255]);
    redraw();
  });
}
