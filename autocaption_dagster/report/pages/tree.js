// A video's search tree, from the root at the left. A darker node has a higher Q.
"use strict";

let chosenNode = null;

function drawTree(nodes) {
  const [STEP_X, STEP_Y] = [150, 30];
  const children = Map.groupBy(nodes, (node) => node.parent_id);
  const places = new Map();
  let leaves = 0;

  function place(node, depth) {
    const below = (children.get(node.node_id) || []).map((child) => place(child, depth + 1));
    const y = below.length ? (below[0] + below.at(-1)) / 2 : 28 + STEP_Y * leaves++;
    places.set(node.node_id, { x: 30 + STEP_X * depth, y, leaf: !below.length });
    return y;
  }
  (children.get(null) || []).forEach((root) => place(root, 0));

  const edges = nodes.filter((node) => node.parent_id !== null).map((node) => {
    const [from, to] = [places.get(node.parent_id), places.get(node.node_id)];
    const bend = to.x - 50;
    return make("path", { d: `M${from.x} ${from.y}H${bend - 40}C${bend} ${from.y} ${bend} ${to.y} ${to.x} ${to.y}` });
  });
  const dots = nodes.map((node) => {
    const { x, y, leaf } = places.get(node.node_id);
    const name = node.detail ? `${node.action}: ${node.detail}` : node.action;
    const q = node.action === "measured" ? "" : node.q?.toFixed(2) ?? "–";
    const label = `${name.length > 13 ? `${name.slice(0, 12)}…` : name} ${q}`;
    return make(
      "g",
      { id: `node-${node.node_id}`, tabindex: 0, focus: () => showNode(node.node_id) },
      make("title", {}, node.text || ""),
      make("circle", { cx: x, cy: y, r: 8, style: `--q: ${Math.round(100 * (node.q ?? 0))}%` }),
      make("text", { x: x + 12, y: leaf ? y + 4 : y - 9 }, label),
    );
  });
  const width = Math.max(0, ...[...places.values()].map((at) => at.x)) + STEP_X;
  return make("svg", { class: "tree", width, height: 20 + STEP_Y * leaves }, edges, dots);
}

function showTree() {
  byId("search").hidden = !video.mcts_trees.length;
  fill(byId("tree"), drawTree(video.mcts_trees));
  chosenNode = 1;
}

// Only a point that is in the benchmark, and that nobody has rejected, gets a tick.
function nodePoint(point) {
  const wrong = point.verdict === "reject" || (point.verdict && point.text !== point.was);
  const kind = wrong ? "bad" : point.inBenchmark ? "good" : point.passed || point.verdict ? "missed" : "bad";
  const why = !wrong ? standingOf(point, points) : `${point.verdict === "reject" ? "rejected" : "corrected"} in review`;
  const link = make("button", { class: "link", click: () => moveTo(point.key) }, point.was);
  return make("li", { class: `${kind} ${point.key === cursor ? "chosen" : ""}` }, link, " ", make("span", { class: "muted" }, why));
}

function showNode(id = chosenNode) {
  const node = video.mcts_trees.find((each) => each.node_id === id);
  chosenNode = id;
  byId("tree").querySelector(".chosen")?.classList.remove("chosen");
  byId(`node-${id}`)?.classList.add("chosen");
  if (!node) return fill(byId("node"));
  const figure = (name, value, meaning) => make(
    "div",
    {},
    make("dt", {}, name, " ", make("b", {}, value ?? "–")),
    make("dd", {}, meaning),
  );
  const own = points.filter((point) => point.node_id === id);
  fill(
    byId("node"),
    make("h3", {}, [`Node ${id}`, node.action, node.detail].filter(Boolean).join(" · ")),
    make("p", {}, node.text),
    make(
      "dl",
      { class: "figures" },
      figure("MC", node.mc?.toFixed(2), "the share of its points that passed"),
      figure("SM", node.sm?.toFixed(2), "its likeness to the nodes above it"),
      figure("Q", node.q?.toFixed(2), "its worth: high if true and new"),
      figure("Visits", `${node.visits}`, "expansions at or below it"),
    ),
    own.length > 0 && muted("The points that it was the first to state"),
    make("ul", { class: "marked" }, own.map(nodePoint)),
  );
}

function goToNode(point) {
  if (!point?.node_id) return;
  moveTo(point.key);
  showNode(point.node_id);
  byId(`node-${point.node_id}`).scrollIntoView({ block: "center", inline: "center" });
  byId("search").scrollIntoView();
}
