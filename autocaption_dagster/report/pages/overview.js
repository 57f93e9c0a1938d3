// The list of videos, a page at a time.
"use strict";

const PAGE = 20;
let limit = PAGE;

function card(video) {
  const picture = video.reason
    ? make("div", { class: "picture refused" }, video.reason)
    : make("div", { class: "picture" }, make("img", { alt: "", src: `frames/${video.id}.jpg` }));
  const state = video.reason ? tag(video.status, "bad") : `${video.points} verified points`;
  return make(
    "a",
    { class: "card", href: `video.html#${video.id}`, title: video.name },
    picture,
    make("b", {}, video.name),
    make("span", { class: "muted" }, tag(video.split), video.genre && tag(video.genre), state),
  );
}

function showVideos() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const found = REPORT.videos.filter((video) => {
    const text = [video.name, video.id, video.split, video.genre, video.reason && video.status];
    return words.every((word) => text.join(" ").toLowerCase().includes(word));
  });
  fill(byId("cards"), found.slice(0, limit).map(card));
  byId("shown").textContent = `${Math.min(limit, found.length)} of ${found.length.toLocaleString()}`;
  byId("more").hidden = found.length <= limit;
}

byId("filter").addEventListener("input", () => showVideos((limit = PAGE)));
byId("more").addEventListener("click", () => showVideos((limit += PAGE)));
showVideos();
