// One video's page. The address's fragment names the video, whose data is a script of its own.
"use strict";

let video = null; // Null while there is none to review, so that no key reaches the last one's points.
const LISTED = listedVideos(); // Once, or sorting by progress would reorder it under the reviewer.

const wanted = () => LINES.get(location.hash.slice(1));

function load() {
  const line = wanted();
  video = null;
  byId("content").inert = true;
  player.close();
  closeEditor();
  showNavigation(line);
  byId("name").textContent = document.title = line ? nameOf(line) : "No such video";
  if (!line) return showNothing("This report has no video at this address. It may have left the home.");

  const arrived = ({ type, target }) => {
    target.remove();
    if (wanted() !== line) return;
    if (type === "error") showNothing("This video's data is missing. `autocaption report` writes it again.");
    else showVideo(VIDEO);
  };
  document.head.append(make("script", { src: `data/${line.id}.js`, load: arrived, error: arrived }));
}

function showNavigation(line) {
  const index = LISTED.indexOf(line);
  const filter = address.get("filter") && ` for “${address.get("filter")}”`;
  byId("all").href = `index.html${location.search}#videos`;
  byId("position").textContent = index < 0 ? "" : `${index + 1} of ${LISTED.length.toLocaleString()}${filter}`;
  for (const [link, to] of [["previous", LISTED[index - 1]], ["next", LISTED[index + 1]]]) {
    byId(link).hidden = !to;
    byId(link).href = `#${to?.id}`;
  }
}

function showNothing(why) {
  fill(byId("facts"));
  fill(byId("absent"), notice(why));
  byId("content").hidden = true;
}

function showVideo(data) {
  const [file, ...copies] = data.raw_videos;
  const fate = file.status === "filtered" ? "Filtered" : "Quarantined";
  const size = !file.reason && `${file.duration_s.toFixed(1)} s · ${file.width}×${file.height}`;
  const side = file.leaked
    ? "test (not scored, since its family is in train too)"
    : { train: "train (never ranked)", test: "test (never trained on)" }[file.split];
  const facts = [side, file.genre, size, file.path, ...copies.map((copy) => `also ${copy.path}`)];
  fill(byId("facts"), facts.filter(Boolean).join(" · "));
  fill(byId("absent"), file.reason && make("p", { class: "notice" }, `${fate}: ${file.reason}`));
  byId("content").hidden = Boolean(file.reason);
  if (file.reason) return;
  video = data;
  byId("content").inert = false;
  scrollTo(0, 0);
  player.open(video);
  showTimeline();
  showTree();
  showAtThreshold();
}

function showAtThreshold() {
  if (!video) return;
  showCaptions();
  showPairs();
  startReview();
}

for (const name of ["threshold", "order"]) {
  const choices = [...byId(name).options].map((choice) => choice.value);
  if (choices.includes(address.get(name))) byId(name).value = address.get(name);
  byId(name).addEventListener("change", () => {
    address.set(name, byId(name).value);
    showAtThreshold();
  });
}
addEventListener("drafts", () => video && refreshPoints());
addEventListener("hashchange", load);
load();
