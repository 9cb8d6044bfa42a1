// For each of a user's models: how it ran as a whole, and then each node's error.

const MOST_NAMED = 20;
const MODEL_WORDS = [
  ["error", "How far the backend's answer is from that of TFLite's reference kernel."],
  ["tolerance", "The largest error that is allowed, as rounding can explain it."],
  ["TFLite's error", "The error of TFLite's own optimised kernel, for comparison."],
  ["step", "The distance between two neighbouring values of a quantised output."],
];

const RIGHT = ["pass", "fallback"];

function wholeOutcome(whole, title, sentences) {
  const piece = pieces(whole).find(({ id }) => id === whole.id);
  const parts = whole.detail.split("; ").filter(Boolean);
  const isRounding = RIGHT.includes(whole.verdict) && whole.deviation?.error;
  return [
    el("p", {}, caseLink(whole, {}, pill(whole.verdict, `${title}: ${whole.verdict}`)),
      isRounding && el("span", { class: "all-right" },
        ` Its answer is right: an error of ${amount(whole.deviation.error, whole.deviation.unit)} is all right here.`)),
    piece && el("p", { class: "narrowed" }, "It fails at ", el("b", {}, piece.name), ", also when cut out from the rest."),
    (piece?.known || whole.known) && el("p", { class: "known" }, `Known fault: ${piece?.known || whole.known}`),
    whole.plan.length && partitions(whole.plan),
    !piece && parts.length && el("ul", { class: "detail" }, parts.map((part) => el("li", {}, part))),
    agreement(whole, sentences),
  ];
}

function modelOutcome({ name, wholes, nodes }, column) {
  const own = wholes.filter((result) => result.column === column);
  const plain = own.filter((result) => !result.scenario);
  const [bad, ...more] = nodes.filter((result) => result.column === column && isFailure(result));
  const title = (whole) => (plain.length > 1 && !whole.scenario ? `signature ${whole.signature}` : whole.name);
  const fine = own.filter((result) => result.scenario && RIGHT.includes(result.verdict));
  const shown = [...plain, ...own.filter((result) => result.scenario && isFailure(result))];
  return el("div", { class: "outcome" },
    el("p", {}, el("b", {}, column.title), " ",
      bad && caseLink(bad, { class: "first-bad" }, pill(bad.verdict, `first bad node: ${nodeName(bad)}, ${bad.operator}`)),
      more.length && ` Also bad: ${more.slice(0, MOST_NAMED).map(nodeName).join(", ")}${more[MOST_NAMED] ? " and more" : ""}.`),
    bad?.known && el("p", { class: "known" }, `Known fault: ${bad.known}`),
    shown.map((whole) => wholeOutcome(whole, title(whole), outlookOf(name, column)?.agreement[whole.id])),
    fine.length && note(`Also right: ${[...new Set(fine.map((result) => result.scenario))].join(", ")}.`));
}

function modelCard(model, position, all) {
  const nodes = () => [
    note("● error \u2003 ─ tolerance \u2003 ○ TFLite's error"),
    errorPlots(model),
    note("A node that fell back or gave no answer is not measured. Choose a heading to sort the table."),
    nodeTable(model),
  ];
  const content = () => [
    model.columns.map((column) => modelOutcome(model, column)),
    model.nodes.length && disclosure({ open: all.length === 1 }, el("b", {}, "Each node, run alone"), nodes),
  ];
  return disclosure({ class: "card model", open: all.length === 1 }, el("h3", {}, model.name), content);
}

function modelSection() {
  const all = models();
  return all.length && section("model", all.length > 1 ? "Models" : "Model",
    "A node is one operator in the model. A partition is a group of nodes that the delegate "
    + "runs in one go; TFLite runs the nodes in between.",
    all.map(modelCard), glossary(MODEL_WORDS));
}
