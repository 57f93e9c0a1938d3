// A video's key points as a reviewer sees them: the models' word, the home's reviews, then drafts.
"use strict";

const GROUPS = ["In the benchmark", "Verified, but left out", "Not verified"];

const threshold = () => Number(byId("threshold").value);
const atThreshold = (rows) => rows.filter((row) => row.threshold === threshold());
const idsOf = (rows) => new Set(rows.map((row) => row.key_point_id));

// Each has `key`, `was` (its own text), `text`, `verdict` and `group`, which no draft changes.
function keyPoints() {
  const held = Object.entries(drafts.all()).filter(([, draft]) => draft.video === video.id);
  const [own, kept] = [Object.fromEntries(held), idsOf(atThreshold(video.benchmark))];
  const proposed = new Map(video.verified_key_points.map((point) => [point.key_point_id, point]));
  const keys = new Set([...proposed.keys(), ...Object.keys(video.reviews), ...Object.keys(own)]);

  const points = [...keys].map((key) => {
    const [candidate, stored, draft] = [proposed.get(key), video.reviews[key], own[key]];
    const said = draft ?? stored;
    const inBenchmark = kept.has(key) || kept.has(stored?.id);
    const byPeople = !candidate && stored?.verdict !== "reject";
    return {
      ...(candidate ?? { verdicts: [], start_s: stored?.start_s, end_s: stored?.end_s }),
      key,
      stored,
      draft,
      inBenchmark,
      added: Boolean(stored?.added || draft?.was === null),
      was: candidate?.text ?? stored?.was ?? draft.was,
      text: said?.text ?? candidate.text,
      category: draft?.category ?? stored?.category ?? candidate?.category,
      verdict: said?.verdict,
      group: inBenchmark || byPeople ? 0 : candidate?.passed ? 1 : 2,
    };
  });
  const doubt = (point) => (address.get("order") ? point.doubt ?? Number.MAX_VALUE : 0);
  return points.sort((one, other) => one.group - other.group || doubt(one) - doubt(other));
}

// Why a point is not in the benchmark, or what is about to change that.
function standingOf(point, points) {
  if (point.verdict === "reject") return point.inBenchmark ? "" : "rejected in review";
  if (point.inBenchmark) return "";
  const twin = points.find((other) => other.key === point.twin_id);
  const displaced = twin && point.level >= (threshold() || Infinity);
  const outranks = point.text !== point.was || twin?.verdict === "reject";
  if (point.verdict && (!displaced || outranks)) return "comes in with your review";
  if (displaced) return `displaced by “${twin.was}” (${point.level.toFixed(2)} alike)`;
  if (!point.passed) return point.reason;
  const peoples = points.some((other) => other.inBenchmark && other.stored && !(other.passed && other.text === other.was));
  return peoples ? "displaced by a person's point" : "not in the benchmark yet";
}
