// The selected object: its picture, record, relations and history, and what can be done with it.
import { call, objectPath } from "./api.js";
import { $, button, clock, closer, el, fill, lineForm, reporting } from "./dom.js";
import { errandButtons } from "./errands.js";
import { drawnRelations } from "./lines.js";
import { eventRows } from "./log.js";
import { showPart } from "./stage.js";
import { on, set, state } from "./state.js";

// Parts that outlast a refresh, so that a running mapper does not wipe what is being typed.
const [heading, picture, facts, actions, note, history] = ["div.row", "img", "dl", "div", "p", "ol.events"].map((tag) => el(tag));
let id = null;
let item, details;

const percent = (share) => `${Math.round(100 * share)}%`;
const numbers = (values, between) => values && `${values.map((value) => value.toFixed(2)).join(between)} m`;

function related() {
  const mine = drawnRelations().filter(({ source, target }) => source.id === id || target.id === id);
  return mine.map(({ source, relation, target }) => {
    const [other, text] = source.id === id ? [target, `${relation} ${target.label}`] : [source, `${source.label} ${relation} it`];
    return button(text, () => set({ selected: other.id }), ".plain");
  });
}

function showRecord() {
  if (!details) return;
  const { object, last_seen } = details;
  const relations = related();
  const rows = [
    ["description", object.description],
    ["room", object.room],
    ["confidence", !object.pinned.includes("label") && percent(object.confidence)],
    ["or", Object.entries(object.alternatives).map(([label, share]) => `${label} ${percent(share)}`).join(", ")],
    ["centre", numbers(object.center, ", ")],
    ["size", numbers(object.size, " × ")],
    ...Object.entries(object.attributes),
    ["pinned", object.pinned.join(", ")],
    ["last seen", last_seen && clock(last_seen)],
    ["relations", relations.length > 0 && relations],
  ];
  fill(facts, rows.filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
  fill(history, eventRows(details.history));
}

function offer() {
  const edit = (method, content) => reporting(note, async () => {
    await call(method, objectPath(id), content);
    offer();
  })();
  const instead = (...content) => fill(actions, el("div.row.wraps", {}, content, button("Cancel", offer)));
  const rename = () => {
    instead(lineForm("New name", "Save", (label) => edit("PATCH", { label }), item.label));
    actions.querySelector("input").select();
  };
  const remove = () => instead(button("Remove from the map", () => edit("DELETE"), ".stop"));
  const edits = state.about.read_only ? [] : [button("Rename", rename), button("Remove", remove)];
  fill(actions, item && el("div.row.wraps", {}, errandButtons(id, note), edits));
}

async function load() {
  const wanted = item;
  const reply = await call("GET", objectPath(id));
  if (wanted !== item) return;
  details = reply;
  picture.hidden = !details.has_thumbnail;
  if (details.has_thumbnail) picture.src = `thumbnails/${encodeURIComponent(id)}?${state.about.revision}`;
  showRecord();
}

function refresh() {
  const [wasId, wasItem] = [id, item];
  [id, item] = [state.selected, state.live.get(state.selected)];
  $("#card").hidden = id === null;
  if (id === wasId && item === wasItem) return;
  if (id !== wasId || !item || !wasItem) {
    details = null;
    for (const part of [picture, facts, note, history]) fill(part);
    offer();
    $("aside").scrollTop = 0;
  }
  const name = item ? button(item.label, () => showPart(item.bounds, 0.8), ".plain") : "No longer in the map";
  fill(heading, el("h2", { title: item ? "Look closer" : "" }, name), el("span.dim", {}, `id ${id}`), closer(() => set({ selected: null })));
  if (item) load().catch((error) => fill(note, el("span.error", {}, error.message)));
}

export function startCard() {
  picture.alt = "The object, as the camera saw it";
  $("#card").append(heading, picture, actions, note, facts, history);
  on("selected live", refresh);
  on("relations", showRecord);
}
