// The only maker of elements. Children go in as nodes or as text, never as markup.

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat().filter((child) => child || child === 0);

export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

// An element with nothing to show is hidden.
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  element.hidden = !element.firstChild;
}

export const button = (text, onclick, style = "") => el(`button${style}`, { type: "button", onclick }, text);

export const closer = (onclick) => el("button.plain.close", { onclick, ariaLabel: "Close" }, "×");

// A text field and its button.
export function lineForm(name, verb, submit, value = "") {
  const input = el("input", { ariaLabel: name, placeholder: name, required: true, value });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(input.value.trim());
  };
  return el("form.row", { onsubmit }, input, el("button", {}, verb));
}

// Wraps an action so that its failure, or the text that it returns, shows in `note`.
export const reporting = (note, action) => async (...given) => {
  fill(note);
  try {
    const text = await action(...given);
    if (text) fill(note, text);
  } catch (error) {
    fill(note, el("span.error", { role: "alert" }, error.message));
  }
};

export function clock(seconds) {
  const date = new Date(seconds * 1000);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString([], { hour12: false });
  return date.toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hour12: false });
}

export const short = (text, most = 28) => {
  const letters = [...text.replace(/\s+/g, " ")];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
};
