// The keys, and the buttons that do the same.
"use strict";

const ACTIONS = {
  accept: () => atCursor((point) => judge(point, "accept")),
  reject: () => atCursor((point) => judge(point, "reject")),
  edit: () => atCursor(openEditor),
  add: () => openEditor(),
  undo,
};
const follow = (link) => byId(link).hidden || byId(link).click();

// These go on while they are held down. A held verdict would run through points unread.
const REPEATING = {
  j: () => moveTo(stopFrom(cursor, 1)),
  k: () => moveTo(stopFrom(cursor, -1)),
  arrowleft: () => player.seek(player.time - 1),
  arrowright: () => player.seek(player.time + 1),
  ",": () => player.seek(player.time - 0.1),
  ".": () => player.seek(player.time + 0.1),
};
const ON_A_VIDEO = {
  ...REPEATING,
  a: ACTIONS.accept,
  r: ACTIONS.reject,
  e: ACTIONS.edit,
  i: ACTIONS.add,
  u: ACTIONS.undo,
  t: () => goToNode(current()),
  m: () => player.mute(),
  " ": () => player.toggle(),
  enter: () => replay(current()),
};
const ANYWHERE = {
  n: () => follow("next"),
  p: () => follow("previous"),
  s: save,
  "?": () => byId("help").togglePopover(),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") closeEditor();
  const typing = event.target.matches("input:not([type=range]), select");
  const pressing = [" ", "enter"].includes(key) && event.target.matches("button, a, summary");
  if (typing || pressing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isEditing() && /^[a-z]$/.test(key)) return; // It would lose what is half written.
  const act = ANYWHERE[key] ?? (video && ON_A_VIDEO[key]);
  if (!act) return;
  event.preventDefault();
  if (!event.repeat || key in REPEATING) act();
});

// What the mouse has used must not keep the keys for itself.
addEventListener("click", ({ detail, target }) => detail && target.closest("button, a, summary")?.blur());
addEventListener("change", ({ target }) => target.matches("select:not(form *)") && target.blur());
for (const [name, act] of Object.entries(ACTIONS)) byId(name).addEventListener("click", () => act());
