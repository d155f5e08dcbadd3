// What the robot would see of an object, where the server has a radiance field.
import { call } from "./api.js";
import { $, button, closer, el, fill } from "./dom.js";
import { on, startPose, state } from "./state.js";

const WIDTH = 320;
const VIEWS = { goal: "From the goal pose", recorded: "From a recorded view" };
let asked = 0;

function show(title, ...content) {
  fill($("#preview"), el("div.row", {}, el("b", {}, title), closer(close)), content);
}

function close() {
  asked += 1;
  fill($("#preview"));
}

// On a canvas, since the page's policy allows no image that is not a file of the server.
async function drawn(png) {
  const bitmap = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0))]));
  const canvas = el("canvas", { width: bitmap.width, height: bitmap.height, role: "img", ariaLabel: "The rendered view" });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas;
}

async function preview(id, without = false) {
  const [mine, start] = [++asked, startPose()];
  show("Rendering…");
  try {
    const wanted = { id, remove: without ? [id] : [], start: start && [start.x, start.y, start.yaw], width: WIDTH };
    const { view, text, notes, png } = await call("POST", "preview", wanted);
    const picture = png && (await drawn(png));
    if (mine !== asked) return;
    const other = picture && button(without ? "With it" : "Without it", () => preview(id, !without));
    show(VIEWS[view] ?? "No preview", picture, el("p", {}, text), ...notes.map((note) => el("p.dim", {}, note)), other && el("div.row", {}, other));
  } catch (error) {
    if (mine === asked) show("No preview", el("p.error", { role: "alert" }, error.message));
  }
}

export const previewButton = (id) => state.about.previews && button("Preview", () => preview(id));

export const startPreviews = () => on("selected lit", close);
