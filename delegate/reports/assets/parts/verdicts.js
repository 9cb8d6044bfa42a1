// What each verdict means, and how it is counted and drawn.

// The worst is first: a wrong answer is silent. The last two judge nothing.
const MEANINGS = {
  wrong: "The backend ran it, and the answer is not right.",
  crash: "The process died.",
  timeout: "No answer came in time.",
  error: "The delegate stopped with an error message.",
  flaky: "It failed, and ended differently when run again.",
  fallback: "The delegate left all or part of it to TFLite, or may have. Not a pass.",
  pass: "The backend ran it, and the answer is right.",
  unsupported: "It could not be checked. Its result says why.",
  skipped: "It was not run: its backend is missing, or the run that it builds on failed.",
};
const VERDICTS = Object.keys(MEANINGS);
const TONES = { pass: "good", fallback: "warn", unsupported: "none", skipped: "none" };

const tone = (verdict) => TONES[verdict] ?? "bad";
const isFailure = (result) => tone(result.verdict) === "bad";
const worstFirst = (a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict);

const pill = (verdict, text = verdict) =>
  el("span", { class: `pill ${tone(verdict)}`, title: MEANINGS[verdict] }, text);
const MISLEADS = "fallback, wrong answer";
const resultPill = (result) => (result.misleads
  ? el("span", { class: "pill bad", title: "TFLite's own kernel ran it instead, and is wrong." }, MISLEADS)
  : pill(result.verdict));
const countPill = ([verdict, count]) => pill(verdict, `${number(count)} ${verdict}`);

// Pairs of a verdict and its count, the worst first.
function tally(results) {
  const counts = Object.fromEntries(VERDICTS.map((verdict) => [verdict, 0]));
  for (const result of results) counts[result.verdict] += 1;
  return Object.entries(counts).filter(([, count]) => count);
}

const bar = (counts) => el("span", { class: "bar" },
  counts.map(([verdict, count]) => el("i", { class: tone(verdict), style: `flex:${count}` })));
