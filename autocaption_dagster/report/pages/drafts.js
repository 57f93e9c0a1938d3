// The reviews that this browser holds until the home has taken them in, and the steps to undo.
//
// A draft has `video`, `verdict`, `text`, `category` and `at`, the time that it was made. `was` is
// the point's own text, and null for a new point. `saved` says that a file has it, and `first` that
// it checks off a benchmark point. Its key is the point's id, or any other for a new point.
"use strict";

const MOST_STEPS = 500;
const LINES = new Map(REPORT.videos.map((line) => [line.id, line]));

const drafts = {
  key: `autocaption-reviews-${REPORT.id}`,

  // Each call reads the storage, since another tab may have written to it.
  read() {
    return JSON.parse(localStorage.getItem(this.key)) ?? { points: {}, steps: [] };
  },
  update(change) {
    const state = this.read();
    change(state);
    localStorage.setItem(this.key, JSON.stringify(state));
    dispatchEvent(new Event("drafts"));
  },
  all() {
    return this.read().points;
  },

  // One step, which may change several points. It is about the first of them.
  put(video, changes) {
    this.update(({ points, steps }) => {
      const before = Object.keys(changes).map((key) => [key, points[key] ?? null]);
      steps.push({ video, before });
      steps.splice(0, steps.length - MOST_STEPS);
      for (const [key, draft] of Object.entries(changes)) points[key] = stamped(key, { ...draft, video }, points);
    });
  },
  lastStep(video) {
    return this.read().steps.findLast((step) => step.video === video)?.before[0][0];
  },
  undo(video) {
    this.update(({ points, steps }) => {
      const [step] = steps.splice(steps.findLastIndex((each) => each.video === video), 1);
      for (const [key, earlier] of step.before) {
        // A file has the step that is undone, so the next file must outrank it.
        if (earlier) points[key] = points[key].saved ? stamped(key, earlier, points) : earlier;
        else delete points[key];
      }
    });
  },
  discard(unwanted) {
    this.update((state) => {
      const kept = Object.entries(state.points).filter(([key, draft]) => !unwanted(key, draft));
      state.points = Object.fromEntries(kept);
      state.steps = state.steps.filter((step) => step.before.every(([key]) => key in state.points));
    });
  },
};

const storedAt = (key, draft) => LINES.get(draft.video)?.reviews?.[key] ?? 0;

// Later than every review that its maker has seen, whatever this machine's clock says.
function stamped(key, draft, points) {
  const at = Math.max(Date.now(), storedAt(key, draft) + 1, (points[key]?.at ?? 0) + 1);
  return { ...draft, at, saved: false };
}

// The home has taken it in, or has a newer review of the point.
function isSettled(key, draft) {
  return storedAt(key, draft) >= draft.at || LINES.get(draft.video)?.additions?.includes(draft.at);
}

drafts.discard(isSettled);
addEventListener("storage", () => dispatchEvent(new Event("drafts")));
addEventListener("pageshow", ({ persisted }) => persisted && dispatchEvent(new Event("drafts")));
