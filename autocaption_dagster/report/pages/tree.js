// A video's search tree, from the root at the left. A darker node has a higher Q.
"use strict";

function drawTree(nodes, choose) {
  const [STEP_X, STEP_Y] = [190, 30];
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
    const label = `${(node.detail ? `${node.action}: ${node.detail}` : node.action).slice(0, 20)} ${node.q?.toFixed(2) ?? "–"}`;
    return make(
      "g",
      { id: `node-${node.node_id}`, tabindex: 0, focus: () => choose(node) },
      make("title", {}, node.text || ""),
      make("circle", { cx: x, cy: y, r: 8, style: `--q: ${Math.round(100 * (node.q ?? 0))}%` }),
      make("text", { x: x + 12, y: leaf ? y + 4 : y - 6 }, label),
    );
  });
  const width = Math.max(0, ...[...places.values()].map((at) => at.x)) + STEP_X;
  return make("svg", { class: "tree", width, height: 20 + STEP_Y * leaves }, edges, dots);
}
