// A question, and its answer with the reasons.
import { call } from "./api.js";
import { $, button, closer, el, fill, lineForm } from "./dom.js";
import { errandButtons } from "./errands.js";
import { showPart } from "./stage.js";
import { boundsOf, set, state } from "./state.js";

const MOST_LISTED = 12;
let asked = 0;

export function light(ids, style) {
  set({ lit: new Map(ids.map((id) => [id, style])), selected: null, way: null, past: null });
  showPart(boundsOf(ids.map((id) => state.live.get(id)).filter(Boolean)));
}

// Puts a line in the answer's place, or with none clears it. An answer that is still to come is dropped.
export function say(text, style = "") {
  asked += 1;
  fill($("#answer"), text && el("div.row", {}, el(`p${style}`, {}, text), closer(() => say())));
  set({ lit: new Map(), way: null });
}

function matchRow(match, settle) {
  const room = state.live.get(match.id)?.room;
  const about = el("span.dim", {}, ` ${[`id ${match.id}`, room].filter(Boolean).join(" · ")}`);
  const name = button([el("b", {}, match.label), about, el("small", {}, match.reason)], () => set({ selected: match.id }), ".plain");
  return el("li", {}, name, settle && button("This one", () => settle(match.id)));
}

function showAnswer(answer, question) {
  const { status, matches, heard } = answer;
  const ids = matches.map((match) => match.id);
  const settle = status === "ambiguous" && ((id) => ask(question.text, [id]));
  const note = el("p", { hidden: true });
  fill(
    $("#answer"),
    el("div.row", {}, el(`span.badge.${status}`, {}, status.replace("_", " ")), closer(() => say())),
    heard && el("p.dim", {}, `Heard: “${heard}”`),
    el("p", {}, answer.text),
    settle && lineForm("Say which one", "Narrow", (text) => ask(text, ids)),
    ids.length > 0 && el("ol.matches", {}, matches.slice(0, MOST_LISTED).map((match) => matchRow(match, settle))),
    ids.length > MOST_LISTED && el("p.dim", {}, `${ids.length - MOST_LISTED} more are lit.`),
    status === "found" && ids.length > 0 && el("div.row", {}, errandButtons(ids[0], note, question)),
    note,
  );
  light(ids, status === "found" ? "found" : "doubt");
  $("aside").scrollTop = 0;
}

async function answerWith(reply, question, waiting) {
  say(waiting, ".dim");
  const mine = asked;
  try {
    const answer = await reply;
    if (mine !== asked) return;
    if (answer.heard) $("#question").value = answer.heard;
    showAnswer(answer, question ?? { text: answer.heard });
  } catch (error) {
    if (mine === asked) say(error.message, ".error");
  }
}

const ask = (text, among) => answerWith(call("POST", "query", { text, among }), { text, among }, "Asking…");

export const askAloud = (audio) => answerWith(call("POST", "query/audio", audio), null, "Making out the words…");

export function startAsking() {
  $("#ask").onsubmit = (event) => {
    event.preventDefault();
    ask($("#question").value);
  };
}
