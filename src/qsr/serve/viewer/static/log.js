// The map's operations, in words.
import { $, button, clock, el, fill } from "./dom.js";
import { on, set, state } from "./state.js";

const MOST_LISTED = 60;

export function told({ kind, before, after }) {
  const { label } = after ?? before;
  if (!before || !after) return label;
  if (before.label !== label) return `${before.label} → ${label}`;
  if (kind === "moved") return `${label}, by ${Math.hypot(...after.center.map((value, at) => value - before.center[at])).toFixed(2)} m`;
  return before.room === after.room ? label : `${label}, now in ${after.room ?? "no room"}`;
}

// The newest first.
export function eventRows(events) {
  return events.slice(-MOST_LISTED).reverse().map((event) => {
    const { id } = event.after ?? event.before;
    const title = `${told(event)}. Revision ${event.revision}, by ${event.author}${event.reason && `: ${event.reason}`}`;
    const kind = el(`span.kind.${event.kind.split(" ")[0]}`, {}, event.kind);
    const what = event.kind === "frame moved" ? el("span", {}, "the whole map") : button(told(event), () => set({ selected: id }), ".plain");
    return el("li", { title }, kind, what, el("time", {}, clock(event.time)));
  });
}

export function startLog() {
  on("events", () => {
    // A move of the frame touches every object, and takes one line.
    const events = state.events.filter((event, at, all) => event.kind !== "frame moved" || all[at + 1]?.kind !== event.kind);
    fill($("#log ol"), eventRows(events));
    $("#log").hidden = !events.length;
  });
}
