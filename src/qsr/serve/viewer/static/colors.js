// Colours, as red, green and blue from 0 to 255.
import { emphasis, state } from "./state.js";
import { THREE } from "./three.js";

export const STRUCTURE = { floor: [76, 86, 102], wall: [160, 170, 188], clutter: [128, 136, 150] };
export const EMPHASIS = { selected: [93, 176, 255], listed: [93, 176, 255], found: [61, 220, 151], doubt: [255, 194, 71] };

const byName = new Map();

export function nameColor(name) {
  if (!byName.has(name)) {
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
    const color = new THREE.Color().setHSL((hash * 0.618034) % 1, 0.62, 0.64);
    byName.set(name, color.toArray().map((channel) => channel * 255));
  }
  return byName.get(name);
}

export const mix = (from, to, share) => from.map((channel, at) => channel + (to[at] - channel) * share);

export function lineColor(item) {
  if (state.options.colors !== "room") return nameColor(item.label);
  return item.room ? nameColor(item.room) : STRUCTURE.clutter;
}

// Colours as seen are lifted, since indoor pictures are dark and so is the page.
export function surfaceColor(item) {
  const seen = state.options.colors === "seen" && item.color?.map((channel) => 255 * (channel / 255) ** 0.72);
  const [own, mark] = [seen || lineColor(item), EMPHASIS[emphasis(item.id)]];
  if (mark) return mix(own, mark, 0.75);
  return state.lit.size ? mix(own, STRUCTURE.floor, 0.15) : own;
}
