// What both pages share: building elements, and the verdicts that this browser holds.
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
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const tag = (text, kind = "") => make("span", { class: `tag ${kind}` }, text);

const verdicts = {
  key: `autocaption-verdicts-${REPORT.id}`,
  all() {
    return JSON.parse(localStorage.getItem(this.key) || "{}");
  },
  set(point, verdict) {
    localStorage.setItem(this.key, JSON.stringify({ ...this.all(), [point]: verdict }));
    this.show();
  },
  show() {
    const count = Object.keys(this.all()).length;
    byId("save").hidden = !count;
    byId("save").textContent = `Save ${count} verdict${count === 1 ? "" : "s"}`;
  },
  save() {
    const lines = [["key_point_id", "verdict"], ...Object.entries(this.all())];
    const file = new Blob([lines.join("\n"), "\n"], { type: "text/csv" });
    if (lines.length > 1) make("a", { href: URL.createObjectURL(file), download: "review.csv" }).click();
  },
};
verdicts.show();
byId("save").addEventListener("click", () => verdicts.save());
