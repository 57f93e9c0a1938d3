// One video's page. The address's fragment names the video, whose data is a script of its own.
"use strict";

let video, points = [], chosen = 0;
const atThreshold = (rows) => rows.filter((row) => row.threshold === Number(byId("threshold").value));
const muted = (...children) => make("p", { class: "muted" }, children);

function load() {
  const index = Math.max(0, REPORT.videos.findIndex((line) => `#${line.id}` === location.hash));
  const { id, name } = REPORT.videos[index];
  byId("name").textContent = document.title = name;
  byId("position").textContent = `${index + 1} of ${REPORT.videos.length.toLocaleString()}`;
  byId("previous").href = `#${REPORT.videos.at(index - 1).id}`;
  byId("next").href = `#${REPORT.videos[(index + 1) % REPORT.videos.length].id}`;
  points = []; // No key may give a verdict on the last video's points meanwhile.
  const loaded = ({ target }) => {
    target.remove();
    if (VIDEO.raw_videos[0].video_id !== id || byId("name").textContent !== name) return;
    [video, chosen] = [VIDEO, 0];
    showVideo();
    showAtThreshold();
  };
  document.head.append(make("script", { src: `data/${id}.js`, load: loaded }));
}

function showVideo() {
  const [file, ...copies] = video.raw_videos;
  const size = !file.reason && `${file.duration_s.toFixed(1)} s · ${file.width}×${file.height}`;
  const side = file.leaked
    ? "test (not scored, since its family is in train too)"
    : { train: "train (never ranked)", test: "test (never trained on)" }[file.split];
  const facts = [side, file.genre, size, file.path, ...copies.map((copy) => `also ${copy.path}`)];
  const fate = file.status === "filtered" ? "Filtered" : "Quarantined";
  const refusal = file.reason && make("span", { class: "notice" }, `${fate}: ${file.reason}`);
  fill(byId("facts"), facts.filter(Boolean).join(" · "), refusal);
  byId("content").hidden = Boolean(file.reason);

  const strip = make("div", { class: "frames" }, video.frames && [0, 1, 2, 3].map((number) => {
    const shape = `aspect-ratio: ${file.width} / ${file.height}`;
    const picture = `background: url(${video.frames}) ${(100 * number) / 3}% 0 / 400%`;
    return make("div", { style: `${shape}; ${picture}`, role: "img", "aria-label": `Frame ${number + 1}` });
  }));
  // A browser that can play only the sound reports no error, but a width of 0.
  const check = ({ target }) => target.videoWidth || target.remove();
  const player = video.player
    && make("video", { src: video.player, controls: "", loop: "", error: check, loadeddata: check });
  fill(byId("media"), player, strip);
  fill(byId("tree"), drawTree(video.mcts_trees, showNode));
  fill(byId("node"));
  if (video.mcts_trees[1]) showNode(video.mcts_trees[1]);
}

function showNode(node) {
  const figures = ["q", "mc", "sm"].map((key) => `${key.toUpperCase()} ${node[key]?.toFixed(2) ?? "–"}`);
  const own = video.verified_key_points.filter((point) => point.node_id === node.node_id);
  for (const dot of byId("tree").querySelectorAll("g")) {
    dot.classList.toggle("chosen", dot.id === `node-${node.node_id}`);
  }
  fill(
    byId("node"),
    make("h3", {}, [node.action, node.detail].filter(Boolean).join(": ")),
    muted([...figures, `${node.visits} visits`].join(" · ")),
    make("p", {}, node.text),
    make("ul", { class: "marked" }, own.map((p) => make("li", { class: p.passed ? "good" : "bad" }, p.text))),
  );
}

function showAtThreshold() {
  const kept = new Set(atThreshold(video.benchmark).map((row) => row.key_point_id));
  const rank = (point) => (kept.has(point.key_point_id) ? 0 : point.passed ? 1 : 2);
  points = video.verified_key_points.map((point) => ({ ...point, rank: rank(point) }));
  points.sort((one, other) => one.rank - other.rank);
  byId("tally").textContent = `${kept.size} in the benchmark, of ${points.length}`;
  showPoints();
  showCaptions();
  showTrajectories();
}

function showPoints() {
  const own = verdicts.all();
  fill(byId("points"), points.map((point, index) => {
    const stored = { true: "accept", false: "reject" }[video.reviews[point.key_point_id]];
    const verdict = own[point.key_point_id] ?? stored;
    const button = (value, label) => make(
      "button",
      { class: value, "aria-label": value, "aria-pressed": String(verdict === value), click: () => judge(index, value) },
      label,
    );
    const margins = (point.verdicts || []).map((each) => {
      const margin = each.margin === null ? "" : ` ${each.margin.toFixed(1)}`;
      const name = each.verifier.replace(/(-(video|instruct|chat|hf))+$/i, "");
      const [sign, kind] = { true: ["✓", "good"], false: ["✗", "bad"], null: ["?", ""] }[each.accepted];
      const title = each.verifier === "measurement"
        ? "The pixels settled it, so no model was asked"
        : `It accepts when its log-odds of yes are above ${each.cutoff}`;
      return make("span", { class: `tag ${kind}`, title }, `${sign} ${name}${margin}`);
    });
    return make(
      "li",
      { class: `rank-${point.rank} ${verdict ?? ""}`, "aria-current": index === chosen && "true" },
      make(
        "div",
        { click: () => move(index) },
        make("span", { class: "claim" }, point.text),
        make("div", { class: "muted" }, point.category && tag(point.category), span(point), margins, whyOut(point, stored)),
      ),
      point.passed && [button("accept", "✓"), button("reject", "✗")],
    );
  }));
}

function span(point) {
  return point.start_s !== null && tag(`${point.start_s.toFixed(1)}–${point.end_s.toFixed(1)} s`);
}

function whyOut(point, stored) {
  if (!point.rank) return "";
  if (!point.passed) return point.reason;
  const twin = points.find((other) => other.key_point_id === point.twin_id);
  if (twin && point.level >= Number(byId("threshold").value || 2)) {
    return `displaced by “${twin.text}” (${point.level.toFixed(2)} alike)`;
  }
  return stored === "reject" ? "rejected in review" : "not in the benchmark yet";
}

function move(index) {
  chosen = Math.max(0, Math.min(index, points.length - 1));
  showPoints();
  byId("points").children[chosen]?.scrollIntoView({ block: "nearest" });
}

function judge(index, verdict) {
  if (!points[index]?.passed) return;
  verdicts.set(points[index].key_point_id, verdict);
  move(verdict && points[index + 1]?.passed ? index + 1 : index);
}

// Takes back this point's verdict or, since a verdict moves on, the one before.
function undo() {
  judge(verdicts.all()[points[chosen]?.key_point_id] ? chosen : Math.max(chosen - 1, 0), undefined);
}

function showCaptions() {
  const captions = atThreshold(video.captions);
  byId("captions").hidden = !captions.length;
  const columns = captions.map(({ model, caption, cut, reason }) => {
    const judged = Map.groupBy(atThreshold(video.judgements).filter((row) => row.model === model), (row) => row.side);
    const wanted = (judged.get("recall") || []).toSorted((one, other) => other.entailed - one.entailed);
    const kind = (row) => ({ true: "good", false: "missed", null: "failed" })[row.entailed];
    return make(
      "div",
      {},
      make("h3", {}, model, " ", cut && tag("reached the token limit", "warn")),
      caption === null ? muted(reason) : make("p", { class: "caption" }, marked(caption, judged.get("precision") || [])),
      muted(`Covers ${wanted.filter((row) => row.entailed).length} of ${wanted.length} key points`),
      make("ul", { class: "marked" }, wanted.map((row) => make("li", { class: kind(row) }, row.text))),
    );
  });
  const legend = [["good", "supported"], ["warn", "partly supported"], ["bad", "false, or not in the benchmark"]];
  fill(
    byId("captions"),
    make("h2", {}, "Captions"),
    muted(legend.map(([kind, meaning]) => [make("mark", { class: kind }, meaning), " "])),
    make("div", { class: "beside" }, columns),
  );
}

function marked(caption, statements) {
  const parts = [];
  for (const [sentence, own] of Map.groupBy(statements, (row) => row.sentence)) {
    const start = sentence ? caption.indexOf(sentence) : -1;
    if (start < 0) continue;
    const kind = own.every((row) => row.entailed) ? "good" : own.some((row) => row.entailed) ? "warn" : "bad";
    const title = own.map((row) => `${row.entailed ? "✓" : "✗"} ${row.text}`).join("\n");
    parts.push(caption.slice(0, start), make("mark", { class: kind, title }, sentence));
    caption = caption.slice(start + sentence.length);
  }
  return [...parts, caption];
}

function showTrajectories() {
  const dimensions = [...Map.groupBy(atThreshold(video.reflection_trajectories), (row) => row.dimension)];
  byId("trajectories").hidden = !dimensions.length;
  const [clearest] = atThreshold(video.preference_pairs); // They come widest gap first.
  const score = (round) => (round.cut ? "cut" : round.score?.toFixed(0) ?? "failed");
  fill(byId("trajectories"), make("h2", {}, "Reflection"), dimensions.map(([dimension, rounds], index) => {
    const pair = atThreshold(video.preference_pairs).find((row) => row.dimension === dimension);
    const rows = rounds.map((round) => make(
      "li",
      {},
      make("b", { class: "score" }, score(round)),
      make(
        "div",
        {},
        muted(
          tag(round.written_up ? "written up" : round.branch),
          pair?.chosen === round.caption && tag("chosen", "good"),
          pair?.rejected === round.caption && tag("rejected", "bad"),
          round.prompt,
        ),
        make("p", {}, round.caption),
        round.suggestion && muted("→ ", round.suggestion),
      ),
    ));
    const scores = make("span", { class: "muted" }, rounds.map(score).join(" → "));
    const summary = make("summary", {}, dimension.replace("_", " "), " ", scores);
    return make("details", { open: (clearest ? clearest.dimension === dimension : !index) && "" }, summary, make("ol", { class: "rounds" }, rows));
  }));
}

const KEYS = {
  a: () => judge(chosen, "accept"),
  r: () => judge(chosen, "reject"),
  u: undo,
  j: () => move(chosen + 1),
  k: () => move(chosen - 1),
  n: () => byId("next").click(),
  p: () => byId("previous").click(),
  s: () => verdicts.save(),
};
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey || event.altKey)) KEYS[event.key.toLowerCase()]?.();
});
addEventListener("hashchange", load);
byId("threshold").addEventListener("change", showAtThreshold);
load();
