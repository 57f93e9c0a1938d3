// Building elements, and putting numbers into words.
"use strict";

const byId = (id) => document.getElementById(id);

// Children that are strings become text, so no file name or caption is ever read as markup.
function make(tag, attributes, ...children) {
  const drawn = ["svg", "g", "path", "circle", "text", "title"].includes(tag);
  const element = drawn
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const tag = (text, kind = "") => make("span", { class: `tag ${kind}` }, text);
const muted = (...children) => make("p", { class: "muted" }, children);
const option = (value, label, selected) => make("option", { value, selected: selected && "" }, label);

// `what` may mark a command with backticks.
function notice(what) {
  const parts = what.split("`").map((part, index) => (index % 2 ? make("code", {}, part) : part));
  return make("p", { class: "notice" }, parts);
}

const spaced = (name) => name.replaceAll("_", " ");
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
const clock = (time) => `${Math.floor(time / 60)}:${(time % 60).toFixed(1).padStart(4, "0")}`;
const between = (start, end) => (start === end ? `${start.toFixed(1)} s` : `${start.toFixed(1)}–${end.toFixed(1)} s`);
