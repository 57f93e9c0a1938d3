// The videos, filtered and sorted as the page's address says, so that both pages have one list.
"use strict";

const address = {
  get: (name) => new URLSearchParams(location.search).get(name) ?? "",
  set(name, value) {
    const url = new URL(location);
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
    history.replaceState(null, "", url);
  },
};

const nameOf = (line) => (line.span ? `${line.name} · ${line.span.map(clock).join("–")}` : line.name);

// Each video's count of checked benchmark points, with those that this browser holds.
function checkedCounter() {
  const held = Map.groupBy(Object.values(drafts.all()).filter((draft) => draft.first), (draft) => draft.video);
  return (line) => Math.min(line.points, line.points - line.unchecked + (held.get(line.id)?.length ?? 0));
}

function matches(line, words) {
  const shown = [`${line.folder}/${line.name}`, line.split, line.genre, line.reason && line.status];
  const text = shown.join(" ").normalize().toLowerCase();
  return words.every((word) => word === line.id || text.includes(word));
}

// `sort` names a figure, and a leading minus puts the highest first. Videos without it go last.
function listedVideos() {
  const words = address.get("filter").normalize().toLowerCase().split(/\s+/);
  const found = REPORT.videos.filter((line) => matches(line, words));
  const [sort, checked] = [address.get("sort"), checkedCounter()];
  const figure = {
    points: (line) => line.points,
    passed: (line) => line.passed,
    score: (line) => line.score,
    checked: (line) => checked(line) / line.points,
  }[sort.replace("-", "")];
  if (!figure) return found;
  const sign = sort.startsWith("-") ? -1 : 1;
  const has = (line) => !line.reason && Number.isFinite(figure(line));
  const sorted = found.filter(has).sort((one, other) => sign * (figure(one) - figure(other)));
  return [...sorted, ...found.filter((line) => !has(line))];
}
