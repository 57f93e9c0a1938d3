// Two entrants' captions side by side, and which key points each of them covers.
"use strict";

const compared = []; // The two entrants that were chosen last, which the next video keeps.

function marked(caption, statements) {
  const parts = [];
  const inOrder = statements.toSorted((one, other) => caption.indexOf(one.sentence) - caption.indexOf(other.sentence));
  for (const [sentence, own] of Map.groupBy(inOrder, (row) => row.sentence)) {
    const start = sentence ? caption.indexOf(sentence) : -1;
    if (start < 0 || own.some((row) => row.entailed === null)) continue;
    const kind = own.every((row) => row.entailed) ? "good" : own.some((row) => row.entailed) ? "warn" : "bad";
    const title = own.map((row) => `${row.entailed ? "✓" : "✗"} ${row.text}`).join("\n");
    parts.push(caption.slice(0, start), make("mark", { class: kind, title }, sentence));
    caption = caption.slice(start + sentence.length);
  }
  return [...parts, caption];
}

function judged(model, side) {
  return atThreshold(video.judgements).filter((row) => row.model === model && row.side === side);
}

function captionColumn({ model, caption, cut, reason }, side, entrants) {
  const choose = ({ target }) => {
    compared[side] = target.value;
    showCaptions();
  };
  const choices = entrants.map((name) => option(name, name, name === model));
  const [points, statements] = [judged(model, "recall"), judged(model, "precision")];
  const held = (rows) => `${rows.filter((row) => row.entailed).length} of ${rows.length}`;
  return make(
    "div",
    {},
    make(
      "h3",
      {},
      entrants.length > 2 ? make("select", { change: choose, "aria-label": "Entrant" }, choices) : model,
      " ",
      cut && tag("reached the token limit", "warn"),
    ),
    muted(`Covers ${held(points)} key points · ${held(statements)} statements supported`),
    caption === null ? muted(reason) : make("p", { class: "caption" }, marked(caption, statements)),
  );
}

// The points on which the entrants differ come first.
function coverage(models) {
  const covered = models.map((model) => new Map(judged(model, "recall").map((row) => [row.text, row.entailed])));
  const rows = [...covered[0].keys()].map((text) => ({ text, marks: covered.map((each) => each.get(text) ?? null) }));
  const differs = (row) => new Set(row.marks).size > 1;
  const rank = (row) => (differs(row) ? 0 : row.marks[0] ? 1 : 2);
  const cell = (entailed) => {
    const [sign, kind, title] = { true: ["✓", "good", "covered"], false: ["○", "", "missed"], null: ["?", "", "not judged"] }[entailed];
    return make("td", { class: `mark ${kind}`, title }, sign);
  };
  const table = (own) => make(
    "table",
    { class: "small coverage" },
    make("tr", {}, models.map((model) => make("th", { class: "mark" }, model)), make("th", {}, "Key point")),
    own.map((row) => make("tr", {}, row.marks.map(cell), make("td", {}, row.text))),
  );
  const part = (title, own, open) => own.length > 0
    && make("details", { open: open && "" }, make("summary", {}, title, " ", make("span", { class: "muted" }, `${own.length}`)), table(own));
  rows.sort((one, other) => rank(one) - rank(other));
  if (models.length < 2) return part("Key points", rows, false);
  return [part("Key points that only one covers", rows.filter(differs), true), part("The other key points", rows.filter((row) => !differs(row)), false)];
}

function showCaptions() {
  const captions = atThreshold(video.captions);
  byId("captions").hidden = !captions.length;
  if (!captions.length) return;
  const entrants = captions.map((row) => row.model);
  const shown = captions.slice(0, 2).map((usual, side) => captions.find((row) => row.model === compared[side]) ?? usual);
  fill(
    byId("compared"),
    make("div", { class: "beside" }, shown.map((row, side) => captionColumn(row, side, entrants))),
    coverage(shown.map((row) => row.model)),
  );
}
