// One press records a question, and the next sends it.
import { askAloud, say } from "./asking.js";
import { $ } from "./dom.js";

const LONGEST_MS = 15_000;
let recorder;

async function record() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const chunks = [];
  const limit = setTimeout(() => recorder.stop(), LONGEST_MS);
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = (event) => chunks.push(event.data);
  recorder.onstop = () => {
    clearTimeout(limit);
    for (const track of stream.getTracks()) track.stop();
    $("#microphone").ariaPressed = "false";
    askAloud(new Blob(chunks, { type: "application/octet-stream" }));
  };
  recorder.start();
  $("#microphone").ariaPressed = "true";
  say("Listening. Press the microphone again when you are done.", ".dim");
}

export function startMicrophone() {
  const microphone = $("#microphone");
  microphone.onclick = async () => {
    if (recorder?.state === "recording") return recorder.stop();
    microphone.disabled = true; // While the browser asks for permission.
    await record().catch((error) => say(`Cannot use the microphone: ${error.message}.`, ".error"));
    microphone.disabled = false;
  };
}
