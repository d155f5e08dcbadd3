// The log, played from its beginning.
import { feed } from "./api.js";
import { say } from "./asking.js";
import { $, clock } from "./dom.js";
import { told } from "./log.js";
import { on, placed, set, state } from "./state.js";

const STEP_MS = 100;
const MOST_STEPS = 120;
const slider = $("#moment");
let events = [];
let applied = 0;
let timer;

function seek(moment) {
  const past = state.past ?? new Map(state.live);
  const changed = new Map();
  const note = (event, side) => changed.set((event.after ?? event.before).id, event[side]);
  while (applied > moment) note(events[--applied], "before");
  while (applied < moment) note(events[applied++], "after");
  for (const [id, record] of changed) record ? past.set(id, placed(record)) : past.delete(id);
  const last = events[moment - 1];
  slider.value = moment;
  $("#then").textContent = last ? `${clock(last.time)} · revision ${last.revision} · ${last.kind} ${told(last)}` : "The start of the log";
  set({ past });
}

function pause() {
  timer = clearInterval(timer);
  $("#play").textContent = "Play";
}

function play() {
  pause();
  if (applied === events.length) seek(0);
  $("#play").textContent = "Pause";
  timer = setInterval(() => {
    seek(Math.min(applied + Math.ceil(events.length / MOST_STEPS), events.length));
    if (applied === events.length) pause();
  }, STEP_MS);
}

async function begin() {
  events = await feed("replay");
  slider.max = applied = events.length;
  say();
  set({ selected: null, past: null });
  play();
}

export function startReplay() {
  $("#replay").onclick = () => begin().catch((error) => say(error.message, ".error"));
  $("#play").onclick = () => (timer ? pause() : play());
  $("#present").onclick = () => set({ past: null });
  slider.oninput = () => {
    pause();
    seek(slider.valueAsNumber);
  };
  on("about", () => ($("#replay").hidden = !state.about.has_history));
  on("selected", () => state.selected !== null && state.past && set({ past: null }));
  on("past", () => {
    $("#timeline").hidden = !state.past;
    if (!state.past) pause();
  });
}
