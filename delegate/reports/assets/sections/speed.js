// For `profile`: a bar for each backend, and under it the steps of the plan in their order.

const duration = (ms) => `${ms >= 100 ? Math.round(ms).toLocaleString("en-GB") : ms.toPrecision(3)}\u00a0ms`;

function sized(element, name, value) {
  element.style.setProperty(name, value);
  return element;
}

function timeline({ timing: { steps }, column, subgraph }) {
  const operator = (node) => column.results.find((result) => result.node === node && inFull(result).subgraph === subgraph)?.operator;
  const stepName = ({ delegated, nodes }) => (delegated
    ? `partition of ${nodes.length > 1 ? "nodes" : "node"} ${ranges(nodes)}`
    : `node ${nodes[0]} ${operator(nodes[0]) ?? ""}`.trim());
  const total = steps.reduce((sum, step) => sum + step.median_ms, 0) || 1;
  const share = (part) => `${Math.round((100 * part.median_ms) / total)} %, ${duration(part.median_ms)}`;
  const piece = (step) => sized(
    el("span", { class: step.delegated ? "good" : "warn", title: `${stepName(step)}: ${share(step)}` },
      step.median_ms / total > 0.06 && (step.delegated ? "partition" : String(step.nodes[0]))),
    "flex-grow", step.median_ms / total);
  const list = () => el("ul", {}, steps.map((step) => el("li", {}, `${stepName(step)}: ${share(step)}`,
    step.layers.length && el("ul", {}, step.layers.map((layer) => el("li", {}, `${layer.name}: ${share(layer)}`))))));
  return [el("div", { class: "timeline" }, steps.map(piece)), disclosure({}, "Each step", list)];
}

function speedRow(whole, longest, withThreads) {
  const { timing, column } = whole;
  const worst = column.results.find((result) => isFailure(result) && !inFull(result).timing) ?? whole;
  return el("div", { class: "speed" },
    el("p", {}, el("b", {}, column.title, withThreads && `, ${timing.threads} thread${timing.threads > 1 ? "s" : ""}`), " ",
      caseLink(worst, {}, pill(worst.verdict, worst.verdict)), " ", el("b", {}, duration(timing.median_ms)), " ",
      el("span", { class: "soft" }, `${duration(timing.low_ms)} to ${duration(timing.high_ms)}; `
        + `load ${duration(timing.load_ms)}, first run ${duration(timing.first_ms)}, ${timing.peak_mb.toFixed(1)}\u00a0MB`)),
    sized(el("div", { class: `speed-bar ${isFailure(worst) ? "bad" : ""}` }), "width", `${(100 * timing.median_ms) / longest}%`),
    timing.tokens_per_second && el("p", { class: "tokens-a-second" },
      `${duration(timing.first_token_ms)} to the first token, then ${timing.tokens_per_second.toFixed(1)} tokens a second.`),
    timing.steps.length && timeline(whole),
    boardOf(whole).untimed.map(([id, backend, why]) => id === whole.id && backend === whole.backend && why && note(why)));
}

function speedSection() {
  const timed = models().flatMap((model) => model.wholes).filter((whole) => whole.timing);
  const longest = Math.max(...timed.map((whole) => whole.timing.median_ms));
  const withThreads = timed.some((whole) => whole.timing.threads > 1);
  return timed.length && section("speed", "Speed",
    "A bar is the median time of one run of the model, so shorter is faster. Under it are the steps in their order: "
    + "green where the delegate ran them, and yellow for a node that TFLite ran itself.",
    el("article", { class: "card" },
      about.boards.map((board) => board.recommendation && el("p", { class: "recommendation" },
        el("b", {}, several && `${board.environment.board}: `, board.recommendation))),
      timed.map((whole) => speedRow(whole, longest, withThreads))));
}
