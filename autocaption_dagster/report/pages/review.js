// The cursor among the key points, and what a reviewer does there.
"use strict";

let points = [];
let cursor = null; // A point's key, or the end of a group, where no key gives a verdict.

const current = () => points.find((point) => point.key === cursor);
const itemOf = (key) => byId(`point-${key}`);
const stops = () => [...byId("points").querySelectorAll("li")].map((item) => item.id.replace("point-", ""));

function refreshPoints() {
  points = keyPoints();
  showPoints(points);
  markCursor();
  showNode();
}

// Goes on after the last verdict that was given here, or else at the first unchecked point.
function startReview() {
  refreshPoints();
  const last = drafts.lastStep(video.id);
  const unchecked = points.find((point) => point.group === points[0].group && !point.verdict);
  byId("points").scrollTop = 0;
  moveTo(last ? stopFrom(last, 1) : unchecked?.key ?? `end-${points[0]?.group}`);
}

function markCursor() {
  byId("points").querySelector("[aria-current]")?.removeAttribute("aria-current");
  itemOf(cursor)?.setAttribute("aria-current", "true");
  for (const action of ["accept", "reject", "edit"]) byId(action).disabled = !current();
  byId("undo").disabled = !drafts.lastStep(video.id);
}

function stopFrom(key, steps) {
  const all = stops();
  return all[all.indexOf(key) + steps] ?? key;
}

function moveTo(key) {
  cursor = key;
  markCursor();
  itemOf(cursor)?.scrollIntoView({ block: "nearest" });
  showSpan(current());
}

function isOnScreen(item) {
  const { x, y, width, height } = item.querySelector(".claim").getBoundingClientRect();
  return item.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

// Nobody judges what they cannot see: the first key brings the point into view.
function atCursor(act) {
  if (!current()) return;
  if (isOnScreen(itemOf(cursor))) act(current());
  else moveTo(cursor);
}

function draftOf(point, verdict, text, category) {
  const lowest = Number(byId("threshold").options[0]?.value);
  const counts = video.benchmark.some((row) => row.threshold === lowest && row.key_point_id === point.key);
  const was = point.draft?.was === null ? null : point.was;
  return { verdict, text, category, was, first: counts && !point.stored };
}

function judge(point, verdict) {
  // A rejection is of the point as it was proposed, and takes any correction back.
  const text = verdict === "reject" ? point.was ?? point.text : point.text;
  const category = text === point.was ? point.draft?.category : point.category;
  drafts.put(video.id, { [point.key]: draftOf(point, verdict, text, category) });
  moveTo(stopFrom(point.key, 1));
}

function correct(point, text, category) {
  // A file may have a new point's first wording, which only a rejection takes back.
  if (point.draft?.was === null && point.draft.saved && text !== point.text) {
    return add(text, category, { [point.key]: { ...point.draft, verdict: "reject" } });
  }
  drafts.put(video.id, { [point.key]: draftOf(point, "accept", text, category) });
  moveTo(stopFrom(point.key, 1));
}

function add(text, category, alongside = {}) {
  const same = points.find((point) => point.text === text);
  if (same) return correct(same, text, category ?? same.category);
  const key = `new-${Date.now()}`;
  drafts.put(video.id, { [key]: { verdict: "accept", text, category, was: null }, ...alongside });
  moveTo(key);
}

function undo() {
  const key = drafts.lastStep(video.id);
  if (!key) return;
  const before = stopFrom(key, -1);
  drafts.undo(video.id);
  moveTo(itemOf(key) ? key : before);
}

function replay(point) {
  if (point) moveTo(point.key);
  player.seek(point?.start_s ?? 0);
  player.play();
}
