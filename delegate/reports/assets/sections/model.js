// For each of a user's models: how it ran as a whole, and then each node's error.

const MODEL_WORDS = [
  ["error", "How far the backend's answer is from that of TFLite's reference kernel."],
  ["tolerance", "The largest error that is allowed, as rounding can explain it."],
  ["TFLite's error", "The error of TFLite's own optimised kernel, for comparison."],
  ["step", "The distance between two neighbouring values of a quantised output."],
];

function modelOutcome({ wholes, nodes }, column) {
  const itsWholes = wholes.filter((result) => result.column === column);
  const itsNodes = nodes.filter((result) => result.column === column);
  const bad = itsNodes.find(isFailure);
  return el("div", { class: "outcome" },
    el("p", {}, el("b", {}, column.title), " ",
      itsWholes.map((whole) => [caseLink(whole, {}, pill(whole.verdict, `${whole.name}: ${whole.verdict}`)), " "]),
      bad && caseLink(bad, { class: "first-bad" },
        pill(bad.verdict, `first bad node: ${nodeName(bad)}, ${bad.operator}`))),
    itsWholes.map((whole) => [
      whole.plan?.length && [itsWholes.length > 1 && note(whole.name), partitions(whole.plan)],
      whole.detail && el("ul", { class: "detail" }, whole.detail.split("; ").map((part) => el("li", {}, part))),
    ]));
}

function modelCard(model, position, all) {
  const nodes = () => [
    note("● error \u2003 ─ tolerance \u2003 ○ TFLite's error"),
    errorPlots(model),
    note("A node that fell back or gave no answer is not measured. Choose a heading to sort the table."),
    nodeTable(model),
  ];
  return el("article", { class: "card model" },
    el("h3", {}, model.name),
    model.columns.map((column) => modelOutcome(model, column)),
    position === 0 && glossary(MODEL_WORDS),
    model.nodes.length
      && disclosure({ open: all.length === 1 }, el("b", {}, "Each node, run alone"), nodes));
}

function modelSection() {
  const all = models();
  return all.length && section("model", all.length > 1 ? "Models" : "Model",
    "A node is one operator in the model. A partition is a group of nodes that the delegate "
    + "runs in one go; TFLite runs the nodes in between.",
    all.map(modelCard));
}
