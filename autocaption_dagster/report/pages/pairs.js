// A video's preference pairs, chosen beside rejected, and the rounds of reflection behind each.
"use strict";

let chosenDimension = null;

const SENTENCES = new Intl.Segmenter(undefined, { granularity: "sentence" });
const sentencesOf = (text) => [...SENTENCES.segment(text)].map((part) => part.segment);
const roundScore = (round) => (round.cut ? "cut" : round.score?.toFixed(0) ?? "failed");

function pairColumn(name, caption, score, other, kind) {
  const shared = new Set(sentencesOf(other).map((sentence) => sentence.trim()));
  const parts = sentencesOf(caption).map((sentence) => (
    shared.has(sentence.trim()) ? sentence : [make("mark", { class: kind }, sentence.trimEnd()), sentence.match(/\s*$/)[0]]
  ));
  return make(
    "div",
    {},
    make("h3", {}, name, " ", make("span", { class: "muted" }, `score ${score.toFixed(0)}`)),
    make("p", { class: "caption" }, parts),
  );
}

function pairView(pair) {
  return [
    muted(`Prompt: ${pair.prompt}`),
    make(
      "div",
      { class: "beside pair" },
      pairColumn("Chosen", pair.chosen, pair.chosen_score, pair.rejected, "good"),
      pairColumn("Rejected", pair.rejected, pair.rejected_score, pair.chosen, "warn"),
    ),
  ];
}

function roundItem(round, pair) {
  const labels = [
    tag(round.written_up ? "written up" : round.branch),
    pair?.chosen === round.caption && tag("chosen", "good"),
    pair?.rejected === round.caption && tag("rejected", "bad"),
  ];
  return make(
    "li",
    {},
    make("b", { class: "score" }, roundScore(round)),
    make("div", {}, muted(labels, round.prompt), make("p", {}, round.caption), round.suggestion && muted("→ ", round.suggestion)),
  );
}

function showPairs() {
  const trajectories = Map.groupBy(atThreshold(video.reflection_trajectories), (row) => row.dimension);
  const pairs = atThreshold(video.preference_pairs); // They come widest gap first.
  byId("trajectories").hidden = !trajectories.size;
  if (!trajectories.size) return;
  const dimension = [chosenDimension, pairs[0]?.dimension, ...trajectories.keys()].find((name) => trajectories.has(name));
  const pairOf = (name) => pairs.find((row) => row.dimension === name);
  const tab = (name) => make(
    "button",
    { "aria-pressed": String(name === dimension), click: () => { chosenDimension = name; showPairs(); } },
    spaced(name),
    !pairOf(name) && make("span", { class: "muted" }, " no pair"),
  );
  const [rounds, pair] = [trajectories.get(dimension), pairOf(dimension)];
  const scores = make("span", { class: "muted" }, rounds.map(roundScore).join(" → "));
  fill(byId("dimensions"), [...trajectories.keys()].map(tab));
  fill(
    byId("pair"),
    pair && pairView(pair),
    make(
      "details",
      { open: !pair && "" },
      make("summary", {}, "Rounds of reflection ", scores),
      make("ol", { class: "rounds" }, rounds.map((round) => roundItem(round, pair))),
    ),
  );
}
