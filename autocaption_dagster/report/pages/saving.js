// The Save button, the file that it writes, and the list of what this browser holds.
"use strict";

// A draft of a video that has left the home, or is no longer usable, would make
// `review` refuse the whole file.
const isUsable = (line) => line && !line.reason;
const savable = () => Object.entries(drafts.all()).filter(([, draft]) => isUsable(LINES.get(draft.video)));

function csvCell(value) {
  const text = (value ?? "").replace(/^[-=+@]/, "'$&"); // A spreadsheet would run it as a formula.
  return /[",\n\r]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// The file has all that the home lacks, so the newest file is the only one that is needed.
function save() {
  const held = savable();
  if (!held.length) return;
  const lines = held.map(([key, { verdict, text, category, video, was, at }]) => (
    [was && key, verdict, text, category, video, was === text ? "" : was, new Date(at).toISOString()]
  ));
  const header = ["key_point_id", "verdict", "text", "category", "video", "was", "reviewed"];
  const csv = [header, ...lines].map((line) => `${line.map(csvCell).join(",")}\n`);
  const file = new Blob(["\ufeff", ...csv], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "review.csv" }).click();
  drafts.update(({ points }) => held.forEach(([key]) => (points[key].saved = true)));
}

function heldLine([key, draft]) {
  const line = LINES.get(draft.video);
  const edit = draft.was === null ? "added" : draft.was !== draft.text && "corrected";
  const kind = draft.verdict === "reject" ? tag("rejected", "bad") : tag(edit || "accepted", "good");
  const where = isUsable(line)
    ? make("a", { href: `video.html#${line.id}` }, line.name)
    : "left out of the file, since its video has left the home";
  const discard = () => drafts.discard((each) => each === key);
  return make(
    "li",
    {},
    make("div", {}, draft.text, muted(kind, !draft.saved && tag("unsaved", "warn"), where)),
    make("button", { click: discard }, "Discard"),
  );
}

function showHeld() {
  fill(byId("held-list"), Object.entries(drafts.all()).reverse().map(heldLine));
}

function showSaving() {
  const total = Object.keys(drafts.all()).length;
  const held = savable();
  const unsaved = held.filter(([, draft]) => !draft.saved).length;
  byId("save").hidden = !held.length;
  byId("save").textContent = unsaved ? `Save ${counted(unsaved, "change")}` : "Saved ✓";
  byId("save").classList.toggle("primary", unsaved > 0);
  byId("show-held").hidden = !total;
  byId("show-held").textContent = `${total.toLocaleString()} in this browser`;
  if (!byId("held").matches(":popover-open")) return;
  if (total) showHeld();
  else byId("held").hidePopover();
}

byId("save").addEventListener("click", save);
byId("held").addEventListener("beforetoggle", showHeld);
byId("held-list").addEventListener("click", ({ target }) => target.href && byId("held").hidePopover());
byId("discard-all").addEventListener("click", () => {
  const unsaved = Object.values(drafts.all()).filter((draft) => !draft.saved).length;
  if (!unsaved || confirm(`Discard ${counted(unsaved, "unsaved change")}?`)) drafts.discard(() => true);
});
addEventListener("drafts", showSaving);
showSaving();
