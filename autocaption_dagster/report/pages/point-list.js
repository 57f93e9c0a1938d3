// Draws the list of key points.
"use strict";

function verdictTag({ verifier, accepted, margin, cutoff }, first) {
  const name = verifier.replace(/(-(video|instruct|chat|hf))+$/i, "");
  if (accepted === null) return tag(`${name}: ${first.accepted === false ? "not asked" : "no answer"}`);
  const [sign, kind] = accepted ? ["✓", "good"] : ["✗", "bad"];
  const figures = margin === null ? "" : ` ${margin.toFixed(1)} ${margin > cutoff ? ">" : "≤"} ${cutoff}`;
  const title = verifier === "measurement"
    ? "The pixels settled it, so no model was asked"
    : "Its margin, the log-odds of yes, against the cut-off above which it accepts";
  return make("span", { class: `tag ${kind}`, title }, `${sign} ${name}${figures}`);
}

function pointItem(point, points) {
  const button = (verdict, sign) => make(
    "button",
    { class: verdict, "aria-label": verdict, "aria-pressed": String(point.verdict === verdict), click: () => judge(point, verdict) },
    sign,
  );
  const corrected = !point.added && point.text !== point.was;
  const details = [
    point.category && tag(spaced(point.category)),
    point.added && tag("added", "person"),
    corrected && tag("corrected", "person"),
    point.origin === "seed" && tag("from your caption"),
    Number.isFinite(point.start_s) && make("button", { class: "link", click: () => replay(point) }, `▶ ${between(point.start_s, point.end_s)}`),
    !corrected && point.verdicts.map((verdict) => verdictTag(verdict, point.verdicts[0])),
    standingOf(point, points),
  ];
  return make(
    "li",
    { id: `point-${point.key}`, class: `group-${point.group} ${point.verdict ?? ""}` },
    make(
      "div",
      { click: ({ target }) => target.matches("button") || moveTo(point.key) },
      point.node_id > 0 && make("button", { class: "link node", click: () => goToNode(point) }, `node ${point.node_id}`),
      make("span", { class: "claim" }, point.text),
      corrected && make("del", { class: "muted" }, point.was),
      make("div", { class: "muted" }, details),
    ),
    button("accept", "✓"),
    button("reject", "✗"),
  );
}

function endItem(group, points) {
  const left = points.filter((point) => !point.verdict).length;
  const state = left ? `The end, with ${left} unchecked.` : "All checked.";
  const next = byId("next").hidden ? "" : make("a", { href: byId("next").href }, "Next video →");
  return make("li", { id: `point-end-${group}`, class: "end muted" }, make("span", { class: "claim" }, state), next);
}

function showPoints(points) {
  const legend = () => make("button", { class: "link legend", popovertarget: "help" }, "verifier: margin > cut-off");
  const groups = [...Map.groupBy(points, (point) => point.group)];
  fill(byId("points"), groups.map(([group, own]) => [
    make("h3", {}, GROUPS[group], " ", make("span", { class: "muted" }, `${own.length}`), legend()),
    make("ol", {}, own.map((point) => pointItem(point, points)), endItem(group, own)),
  ]), !points.length && muted("There are no key points yet."));
  const first = points.filter((point) => point.group === 0);
  byId("tally").textContent = `${first.filter((point) => point.verdict).length} of ${first.length} checked`;
}
