// Labels, as many as fit without crowding: what is lit first, then rooms, then what looks largest.
import { $, el, short } from "./dom.js";
import { drawnRelations } from "./lines.js";
import { afterFrame, camera, redraw, size } from "./stage.js";
import { boundsOf, emphasis, groupedBy, on, shown, state, uncut } from "./state.js";
import { THREE } from "./three.js";

const HEIGHT = 20;
const PIXELS_EACH = 18_000; // Of the view, for a label that is not lit.
const MOST = 80;
const MOST_TRIED = 500;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const widths = new Map();
const spans = [];
let candidates = [];
let laidOut = [];

function widthOf(text, style) {
  const key = `${style} ${text}`;
  if (!widths.has(key)) {
    ruler.font = `${style ? 700 : 400} 12px ${getComputedStyle(document.body).fontFamily}`;
    widths.set(key, Math.ceil(ruler.measureText(text).width) + (style === "room" ? 22 : 13));
  }
  return widths.get(key);
}

function objectLabel(item) {
  const style = emphasis(item.id) ?? "";
  const point = item.position.clone().setZ(item.bounds.max.z);
  return { id: item.id, text: item.label, style, point, length: item.length, rank: { "": 4, selected: 0 }[style] ?? 1 };
}

function collect() {
  const rooms = (state.options.rooms ? groupedBy("room") : []).map(([text, items]) => {
    const bounds = boundsOf(items);
    const point = bounds.getCenter(new THREE.Vector3()).setZ(bounds.min.z);
    return { text, style: "room", point, length: bounds.min.distanceTo(bounds.max), rank: 3 };
  });
  const relations = drawnRelations().map(({ source, relation, target }) => {
    const point = source.position.clone().lerp(target.position, 0.5);
    return { text: relation, style: "relation", point, length: point.distanceTo(source.position), rank: state.options.relations ? 4 : 2 };
  });
  const objects = uncut().filter((item) => state.options.labels || emphasis(item.id));
  candidates = [...objects.map(objectLabel), ...rooms, ...relations];
  redraw();
}

const scratch = new THREE.Vector3();

// Sets where it points on the screen, and says whether that is in view.
function project(label) {
  const { x, y, z } = scratch.copy(label.point).project(camera);
  label.x = ((x + 1) / 2) * size.x;
  label.y = ((1 - y) / 2) * size.y;
  label.seen = label.length / label.point.distanceTo(camera.position);
  if (label.style === "relation" && label.seen * size.y < 18) return false; // It would hide both ends.
  return Math.abs(x) < 1 && Math.abs(y) < 1 && Math.abs(z) < 1;
}

function place(label, taken) {
  const text = short(label.text);
  const width = widthOf(text, label.style);
  const left = Math.max(2, Math.min(label.x - width / 2, size.x - width - 2));
  const gap = label.rank < 3 ? 2 : 6;
  for (const rows of label.rank < 2 || label.style === "room" ? [0, -1, 1, -2] : [0]) {
    const top = Math.max(2, label.y - HEIGHT - 3 + rows * (HEIGHT + gap));
    const meets = (other) =>
      left < other.left + other.width + gap && other.left < left + width + gap && Math.abs(top - other.top) < HEIGHT + gap;
    if (!taken.some(meets)) return taken.push({ ...label, text, left, top, width });
  }
}

function layOut() {
  const taken = [];
  const inView = candidates.filter(project).sort((a, b) => a.rank - b.rank || b.seen - a.seen);
  const room = Math.max(10, (size.x * size.y) / PIXELS_EACH);
  for (const label of inView.slice(0, MOST_TRIED)) {
    if (taken.length < (label.rank < 3 ? MOST : Math.min(room, MOST))) place(label, taken);
  }
  // Last, and over the others, so that none jumps away from the pointer.
  const hovered = shown().has(state.hovered) && objectLabel(shown().get(state.hovered));
  const extra = [];
  if (hovered && !taken.some((label) => label.id === hovered.id) && project(hovered)) place(hovered, extra);
  laidOut = taken;
  show([...taken, ...extra]);
}

function show(labels) {
  while (spans.length < labels.length) spans.push($("#labels").appendChild(el("span")));
  for (const span of spans.splice(labels.length)) span.remove();
  labels.forEach(({ text, style, left, top, width }, at) => {
    if (spans[at].textContent !== text) spans[at].textContent = text;
    spans[at].className = style;
    spans[at].style.width = `${width}px`;
    spans[at].style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
  });
}

export const idOfLabelAt = (x, y) =>
  laidOut.find(({ left, top, width }) => x >= left && x <= left + width && y >= top && y <= top + HEIGHT)?.id;

export function startLabels() {
  on("cloud live past selected lit options relations", collect);
  afterFrame.push(layOut);
}
