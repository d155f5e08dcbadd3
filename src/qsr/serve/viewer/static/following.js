// Keeps the state up with the server's map.
import { feed, request } from "./api.js";
import { unpackCloud } from "./cloud.js";
import { $, fill } from "./dom.js";
import { on, placed, set, state } from "./state.js";

const POLL_MS = 400;
const MOST_EVENTS = 200;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Loads a costly part when the map has changed, and rests so that a busy mapper keeps most of the processor.
function keptFresh(load) {
  let version, busy;
  return async () => {
    if (busy || version === state.about.version) return;
    const [wanted, began] = [state.about.version, performance.now()];
    busy = true;
    await load().then(() => (version = wanted), console.warn);
    setTimeout(() => (busy = false), Math.min(500 + 4 * (performance.now() - began), 20_000));
  };
}

const freshCloud = keptFresh(async () => set({ cloud: unpackCloud(await (await request("viewer/cloud")).arrayBuffer()) }));
const freshRelations = keptFresh(async () => set({ relations: await feed("relations") }));
const wantedRelations = () => (state.selected !== null || state.options.relations) && freshRelations();

function apply({ objects, removed, events, drive, ...about }) {
  const changes = { about };
  state.level.set(...about.level);
  if (about.reset || objects.length || removed.length) {
    const live = about.reset ? new Map() : state.live;
    for (const id of removed) live.delete(id);
    for (const record of objects) live.set(record.id, placed(record));
    changes.live = live;
    changes.events = [...(about.reset ? [] : state.events), ...events].slice(-MOST_EVENTS);
  }
  if (JSON.stringify(drive) !== JSON.stringify(state.drive)) changes.drive = drive;
  set(changes);
}

function showLink(error) {
  Object.assign($("#link"), { textContent: error ? "offline" : "live", className: error ? "" : "live" });
  const problem = error ? `${error.message} Trying again.` : state.about.problem;
  if ($("#problem").textContent !== (problem ?? "")) fill($("#problem"), problem);
}

async function poll(since) {
  try {
    apply(await feed(since === null ? "state" : `state?since=${since}`));
    showLink();
    return state.about.revision;
  } catch (error) {
    showLink(error);
    await pause(1500);
    return null; // It may come back with another map.
  }
}

// Resolves once the map and its points have come, and goes on following.
export async function follow() {
  let since = null;
  while (since === null) since = await poll(null);
  await freshCloud();
  on("about", freshCloud);
  on("about selected options", wantedRelations);
  (async () => {
    for (;;) {
      await pause(POLL_MS);
      if (!document.hidden) since = await poll(since);
    }
  })();
}
