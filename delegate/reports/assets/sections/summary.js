// Each board's outcome, totals and environment, and what the verdicts mean.

const STATUS_TONES = { ok: "good", failed: "bad", interrupted: "warn" };
const BACKENDS = new Map([
  ["builtin", "TFLite's own kernels, with no delegate"],
  ["XNNPACK", "TFLite's own delegate for CPUs"],
  ["CpuRef", "Arm NN's plain reference code"],
  ["CpuAcc", "Arm NN on an Arm CPU"],
  ["GpuAcc", "Arm NN through OpenCL"],
  ["WebGPU", "LiteRT's own GPU accelerator"],
  ["TOSA", "Arm's converter and TOSA's reference model"],
  ["NPU", "LiteRT with a vendor's plug-in"],
]);

function backendTotals(column) {
  const counts = tally(column.results);
  const misleading = column.results.filter((result) => result.misleads).length;
  const pills = counts.map((count) =>
    resultsLink({ ...columnFilter(column), verdict: count[0] }, {}, countPill(count)));
  return el("div", { class: "totals" },
    el("b", {}, column.backend, el("small", {}, BACKENDS.get(column.backend))), pills,
    misleading && resultsLink({ ...columnFilter(column), misleading: "yes" }, {},
      el("span", { class: "pill bad" }, `${number(misleading)} of the fallbacks with a wrong answer`)),
    bar(counts));
}

function boardCard({ environment: facts, status, problems, partial, baseline }) {
  const itsResults = results.filter((result) => result.board === facts.board);
  const caseCount = cases.filter((its) => its.some((result) => result.board === facts.board)).length;
  const failing = itsResults.filter((result) => result.fails).length;
  const options = Object.entries(facts.options).map((pair) => pair.join(":")).join(";");
  const lines = [
    [facts.architecture, !facts.emulated.cpu && facts.cpu, facts.os],
    [`${facts.runtime} ${facts.runtime_version}`.trim(),
      facts.other_runtimes.length > 0
        && `from ${facts.runtime_path}, not ${facts.other_runtimes.join(" or ")}`,
      !facts.emulated.gpu && facts.gpu, facts.delegate, facts.armnn, options,
      baseline && `expected verdicts from the baseline ${baseline}`],
  ];
  return el("article", { class: "card board" },
    el("h3", {}, el("span", { class: `status ${STATUS_TONES[status]}` }, status.toUpperCase()),
      facts.board, el("span", { class: "size soft" }, resultCount(itsResults.length, caseCount)),
      failing && resultsLink({ failing: "yes", board: several && facts.board }, { class: "failing" },
        `${counted(failing, "result")} ${failing === 1 ? "fails" : "fail"} the run`)),
    columns.filter((column) => column.board === facts.board).map(backendTotals),
    lines.map((line) => note(line.filter(Boolean).join(" · "))),
    facts.interrupted && notice("bad", "Interrupted:", "some cases have no result."),
    problems.map((problem) => notice("bad", "Failed:", problem)),
    Object.entries(facts.emulated).map(([part, how]) =>
      notice("warn", `Emulated ${part.toUpperCase()}:`, how)),
    [partial, ...facts.warnings].filter(Boolean).map((text) => notice("warn", "Warning:", text)),
    [...groupBy(Object.keys(facts.absent), (name) => facts.absent[name])].map(([why, names]) =>
      notice("none", `${names.join(", ")} not tested:`, why)));
}

function summarySection() {
  return section("summary", "Summary",
    "A case is one test. It has a result on each backend that it was tried on.",
    several && el("p", { id: "total" }, `In all, ${resultCount(results.length, cases.length)}.`),
    el("div", { class: "boards" }, about.boards.map(boardCard)),
    glossary(tally(results).map(([verdict]) => [pill(verdict), MEANINGS[verdict]])));
}
