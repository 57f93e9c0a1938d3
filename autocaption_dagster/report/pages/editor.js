// The form that corrects a key point, or adds one. The video stays in sight, and can be played.
"use strict";

let edited = null; // The point that is being corrected; null for a new one.

const isEditing = () => !byId("editor").hidden;

function openEditor(point = null) {
  const { text, category } = byId("editor").elements;
  const names = new Set([...REPORT.categories, point?.category].filter(Boolean));
  edited = point;
  byId("editor-title").textContent = point ? "Correct this point" : "Add a point: one fact that the video shows";
  fill(
    category,
    !point?.category && option("", "Let the categoriser choose", true),
    [...names].map((name) => option(name, spaced(name), name === point?.category)),
  );
  text.value = point?.text ?? "";
  byId("editor").hidden = false;
  if (point) itemOf(point.key).scrollIntoView({ block: "nearest" });
  text.focus({ preventScroll: true });
  byId("editor").scrollIntoView({ block: "nearest" });
}

function closeEditor() {
  if (isEditing()) document.activeElement.blur();
  byId("editor").hidden = true;
}

byId("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  const { text, category } = event.target.elements;
  const wording = text.value.normalize().trim().replace(/\s+/g, " ");
  closeEditor();
  if (edited) correct(edited, wording, category.value || null);
  else add(wording, category.value || null);
});
byId("editor").addEventListener("reset", closeEditor);
