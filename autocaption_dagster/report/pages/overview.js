// The first page's cards of videos, a page of them at a time.
"use strict";

const PAGE = 20;
const cardsWanted = () => Number(address.get("cards")) || PAGE;

function figuresOf(line, checked) {
  const figures = [
    counted(line.points, "point"),
    "passed" in line && `${line.passed}% passed`,
    "score" in line && `score ${line.score}`,
  ];
  return [
    make("span", { class: "muted" }, figures.filter(Boolean).join(" · ")),
    checked > 0 && make(
      "span",
      { class: "muted checked" },
      make("progress", { value: checked, max: line.points }),
      `${checked} checked`,
    ),
  ];
}

function card(line, checked) {
  const frames = make("img", { alt: "", src: `frames/${line.id}.jpg`, error: ({ target }) => target.remove() });
  return make(
    "a",
    { class: "card", href: `video.html${location.search}#${line.id}`, title: nameOf(line) },
    line.reason ? make("div", { class: "picture refused" }, line.reason) : make("div", { class: "picture" }, frames),
    make("b", {}, line.name),
    make(
      "span",
      { class: "muted" },
      line.reason ? tag(line.status, "bad") : tag(line.split),
      line.genre && tag(line.genre),
      line.span && tag(line.span.map(clock).join("–")),
      line.folder && `${line.folder}/`,
    ),
    !line.reason && figuresOf(line, checked),
  );
}

function showCards() {
  const [found, checked] = [listedVideos(), checkedCounter()];
  const shown = found.slice(0, cardsWanted());
  fill(byId("cards"), shown.map((line) => card(line, checked(line))));
  byId("shown").textContent = found.length ? `${shown.length} of ${counted(found.length, "video")}` : "No video matches.";
  byId("more").hidden = shown.length === found.length;
}

for (const name of ["filter", "sort"]) {
  byId(name).value = address.get(name);
  byId(name).addEventListener("input", () => {
    address.set(name, byId(name).value);
    address.set("cards", "");
    showCards();
  });
}
byId("more").addEventListener("click", () => {
  address.set("cards", cardsWanted() + PAGE);
  showCards();
});
addEventListener("drafts", showCards);
showCards();
