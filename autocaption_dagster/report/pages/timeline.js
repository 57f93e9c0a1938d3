// What was measured of the pixels: lanes under the player, and a box about the thing that moves.
"use strict";

let boxedTrack = null;

const share = (time) => `${(100 * time) / player.duration}%`;
const stretch = ({ start_s, end_s }) => `left: ${share(start_s)}; width: ${share(end_s - start_s)}`;
const overlap = (one, other) => one.start_s < other.end_s && other.start_s < one.end_s;
const isOf = (node, track) => node?.action === "track" && node.start_s === track.start_s && node.end_s === track.end_s;
const trackName = (track) => video.mcts_trees.find((node) => isOf(node, track))?.detail ?? "something";

function lane(name, spans, label) {
  const marks = spans.map((span) => make(
    "button",
    { style: stretch(span), title: `${label(span)}, ${between(span.start_s, span.end_s)}`, click: () => player.seek(span.start_s) },
    label(span),
  ));
  return make("div", { class: "lane" }, make("span", { title: name }, name), make("div", {}, marks));
}

// Moves that combine, such as a pan with a zoom, go on lanes of their own.
function lanes(name, spans, label) {
  const rows = [];
  for (const span of spans) {
    const free = rows.find((row) => !overlap(row.at(-1), span));
    if (free) free.push(span);
    else rows.push([span]);
  }
  return rows.map((row, index) => lane(index ? "" : name, row, label));
}

function showTimeline() {
  const { camera, cuts, tracks } = video.measured ?? { camera: [], cuts: [], tracks: [] };
  const named = tracks.filter((track) => video.mcts_trees.some((node) => isOf(node, track)));
  fill(
    byId("lanes"),
    lanes("camera", camera, (span) => span.move),
    lanes("cuts", cuts.map((time) => ({ start_s: time, end_s: time })), () => "cut"),
    named.map((track) => lanes(trackName(track), track.legs, (leg) => leg.direction)),
  );
  showSpan(null);
}

function trackOf(point) {
  const nodes = video.mcts_trees;
  const node = nodes.find((each) => each.action === "measured" && each.text === point.was)
    ?? nodes.find((each) => each.node_id === point.node_id);
  const parent = nodes.find((each) => each.node_id === node?.parent_id);
  return video.measured?.tracks.find((track) => isOf(node, track) || isOf(parent, track));
}

function measuredIn(point, track) {
  if (track) {
    const legs = track.legs.filter((leg) => overlap(leg, point));
    const travel = legs.map((leg) => `${leg.direction} by ${Math.round(100 * leg.distance)}% of the picture`);
    return `${trackName(track)}, in the box${legs.length ? `, goes ${travel.join(", then ")}` : ""}`;
  }
  const { camera = [], cuts = [] } = video.measured ?? {};
  const moves = camera.filter((span) => overlap(span, point)).map((span) => span.move);
  const inside = cuts.filter((time) => point.start_s <= time && time <= point.end_s);
  return [moves.length && `camera: ${moves.join(", ")}`, inside.length && counted(inside.length, "cut")].filter(Boolean).join("; ");
}

// Seeks to a point that has a time, and says what was measured then.
function showSpan(point) {
  const timed = Number.isFinite(point?.start_s);
  boxedTrack = timed ? trackOf(point) : null;
  byId("span").hidden = !timed;
  fill(byId("evidence"));
  showTime(player.time);
  if (!timed) return;
  byId("span").style.cssText = stretch(point);
  const when = make("b", {}, `Measured at ${between(point.start_s, point.end_s)}`);
  fill(byId("evidence"), when, " ", make("span", {}, measuredIn(point, boxedTrack)));
  player.seek(point.start_s);
}

function showTime(time) {
  byId("playhead").style.left = share(time);
  const within = boxedTrack && boxedTrack.start_s - LAST_FRAME_S <= time && time <= boxedTrack.end_s + LAST_FRAME_S;
  byId("box").hidden = !within;
  if (!within) return;
  const [, left, top, right, bottom] = boxedTrack.boxes.findLast(([at]) => at <= time) ?? boxedTrack.boxes[0];
  byId("box").style.inset = [top, 1 - right, 1 - bottom, left].map((side) => `${100 * side}%`).join(" ");
}
