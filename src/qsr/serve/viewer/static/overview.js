// The map at a glance: its name, its rooms and its kinds of object.
import { light, say } from "./asking.js";
import { $, button, el, fill, short } from "./dom.js";
import { showPart } from "./stage.js";
import { boundsOf, groupedBy, on, shown, state } from "./state.js";

const MOST_CHIPS = 18;
const expanded = new Set();

const counted = (count) => `${count.toLocaleString("en")} object${count === 1 ? "" : "s"}`;

function chips(section, field, choose) {
  const groups = groupedBy(field);
  const listed = expanded.has(field) ? groups : groups.slice(0, MOST_CHIPS);
  const chip = ([name, items]) => button([short(name), " ", el("span.dim", {}, items.length)], () => choose(items, name));
  const more = () => expanded.add(field) && chips(section, field, choose);
  fill($(`${section} .chips`), listed.map(chip), groups.length > listed.length && button(`${groups.length - listed.length} more`, more, ".dim"));
  $(section).hidden = !groups.length;
}

function showKind(items, label) {
  say(`${counted(items.length)} labelled “${label}”`);
  light(items.map((item) => item.id), "listed");
}

function refresh() {
  document.title = `${state.about.name} · QSR`;
  $("#name").textContent = state.about.name;
  $("#count").textContent = counted(shown().size);
  $("#count").title = `In the frame ${state.about.frame}. ${state.about.read_only ?? ""}`;
  $("#empty").hidden = state.live.size > 0 || Boolean(state.past);
  chips("#rooms", "room", (items) => showPart(boundsOf(items), 0.3));
  chips("#kinds", "label", showKind);
}

export const startOverview = () => on("live past", refresh);
