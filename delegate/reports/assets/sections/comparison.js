// Each further board against the first: what was compared, and what differs.

const FACTS = {
  cpu: "CPU", architecture: "Architecture", os: "System", runtime: "Runtime",
  runtime_version: "Runtime's version", delegate: "Delegate", armnn: "Arm NN", options: "Options",
  tool: "Tool",
};

function differingFacts(first, second) {
  const text = (value) =>
    (value instanceof Object ? Object.entries(value).map((pair) => pair.join(":")).join(";") : value)
    || "none";
  const rows = Object.entries(FACTS)
    .map(([name, title]) => [title, text(first[name]), text(second[name])])
    .filter(([, a, b]) => a !== b);
  if (!rows.length) return note("Both name the same hardware and software.");
  return el("table", { class: "rows facts" },
    el("thead", {}, el("tr", {}, ["", first.board, second.board].map((name) => el("th", {}, name)))),
    el("tbody", {}, rows.map(([title, ...values]) =>
      el("tr", {}, el("th", {}, title), values.map((value) => el("td", {}, value))))));
}

function comparisonCard(first, second) {
  const on = ({ board }) => results.filter((result) => result.board === board);
  const pairs = on(first).map((a) => [a, counterpart(a, second.board)]).filter(([, b]) => b);
  const differing = pairs.filter(([a, b]) => a.verdict !== b.verdict);
  const backends = [...new Set(pairs.map(([a]) => a.backend))].join(", ");
  const changes = [...groupBy(differing, ([a, b]) => `${a.verdict} ${b.verdict}`).values()];
  const change = ({ 0: [a, b], length }) => el("li", {}, `${number(length)}: `,
    pill(a.verdict), ` on ${a.board}, `, pill(b.verdict), ` on ${b.board}`);
  const alone = (facts) => {
    const count = on(facts).length - pairs.length;
    return count && el("p", { class: "alone" },
      resultsLink({ unmatched: "yes", board: facts.board }, {}, counted(count, "result")),
      ` only on ${facts.board}, so not compared.`);
  };
  const differ = `${number(differing.length)} ${differing.length === 1 ? "differs" : "differ"}`;
  return el("article", { class: "card" },
    el("h3", {}, `${first.board} and ${second.board}`),
    pairs.length
      ? el("p", { class: "compared" },
        `Compared ${counted(pairs.length, "result")} that both have, on ${backends}: `,
        `${number(pairs.length - differing.length)} with the same verdict, `,
        differing.length ? resultsLink({ differing: "yes", board: second.board }, {}, differ) : differ, ".")
      : notice("warn", "Nothing was compared:", "no case ran on the same backend on both."),
    changes.length && el("ul", { class: "changes" }, changes.map(change)),
    alone(first), alone(second), differingFacts(first, second));
}

function comparisonSection() {
  const [first, ...others] = about.boards.map((board) => board.environment);
  return several && section("comparison", "Comparison",
    "Verdicts are compared, for the same case on the same backend.",
    others.map((other) => comparisonCard(first, other)));
}
