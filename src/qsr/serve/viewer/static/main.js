// Starts the parts of the page.
import { say, startAsking } from "./asking.js";
import { startBoxes } from "./boxes.js";
import { startCard } from "./card.js";
import { startCloud } from "./cloud.js";
import { $ } from "./dom.js";
import { startErrands } from "./errands.js";
import { follow } from "./following.js";
import { startLabels } from "./labels.js";
import { startLines } from "./lines.js";
import { startLog } from "./log.js";
import { startMicrophone } from "./microphone.js";
import { startOverview } from "./overview.js";
import { startPicking } from "./picking.js";
import { startPreviews } from "./previews.js";
import { startReplay } from "./replay.js";
import { ABOVE, showAll, startStage } from "./stage.js";
import { set } from "./state.js";

function readOptions() {
  const valueOf = (input) => ({ checkbox: input.checked, range: input.valueAsNumber })[input.type] ?? input.value;
  set({ options: Object.fromEntries([...$("#options").elements].map((input) => [input.name, valueOf(input)])) });
}

// A token in the address has become a cookie by now, and should not be bookmarked or shown.
history.replaceState(null, "", location.pathname);
readOptions();
$("#options").oninput = readOptions;
$("#fit").onclick = () => showAll();
$("#top").onclick = () => showAll(ABOVE);
addEventListener("keydown", (event) => event.key === "Escape" && set({ selected: null }));

for (const start of [startAsking, startMicrophone, startErrands, startCard, startPreviews, startOverview, startLog, startReplay]) start();
const following = follow(); // The server works while WebGL starts.
try {
  for (const start of [startStage, startCloud, startBoxes, startLines, startLabels, startPicking]) start();
} catch (error) {
  say(`The 3D view needs WebGL 2, but questions still work. ${error.message}`, ".error");
}
await following;
set({ ready: true });
requestAnimationFrame(() => (document.body.dataset.ready = ""));
