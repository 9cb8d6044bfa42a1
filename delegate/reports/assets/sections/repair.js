// For `repair`: each fault with its edit, what the delegate runs before and after, and the proof.

const nodeList = (nodes, subgraph) =>
  `${subgraph ? `subgraph ${subgraph} ` : ""}${nodes.length > 1 ? "nodes" : "node"} ${ranges(nodes)}`;

function editCard(edit, { model, output }) {
  return el("div", { class: "outcome edit" },
    el("p", {}, pill(edit.verdict), el("b", {}, ` ${nodeList(edit.nodes, edit.subgraph)} of ${edit.model || model}`),
      `, ${[...new Set(edit.operators)].join(", ")}, on ${edit.backend}`),
    note(edit.detail),
    edit.tried.length && el("ul", { class: "tried" }, edit.tried.map((attempt) => el("li", {}, `Tried ${attempt}`))),
    edit.description ? notice("good", "Cured:", edit.description) : notice("bad", "Not cured.", ""),
    edit.now?.length && note(`Those are the original's numbers. In ${output}, and in the tables below, `,
      `${nodeList(edit.now, edit.subgraph)} ${edit.now.length > 1 ? "stand" : "stands"} for it.`));
}

function shareTable({ before, after }) {
  const cell = (share) => el("td", {}, share && [pill(share.verdict), share.nodes && el("small", {},
    `${number(share.delegated)} of ${counted(share.nodes, "node")} delegated, ${counted(share.partitions, "partition")}`)]);
  return el("table", { class: "rows shares" },
    el("thead", {}, el("tr", {}, ["", "Before", after.length && "After"].map((title) => el("th", {}, title)))),
    el("tbody", {}, before.map((share, position) =>
      el("tr", {}, el("th", {}, `${share.backend}, ${share.name}`), cell(share), cell(after[position])))));
}

function proof({ edits, after, invokes }) {
  const backends = (hasRun) =>
    [...new Set(after.filter((share) => (share.verdict !== "unsupported") === hasRun).map((share) => share.backend))].join(", ");
  return [el("h4", {}, "Proof"), el("ul", { class: "proof" }, [
    edits.length && "On TFLite's reference kernels its outputs are the original's, bit for bit.",
    backends(true) && `It has no failure on ${backends(true)}.`,
    backends(false) && `For ${backends(false)} it was only compiled, so its answers there are unchecked.`,
    invokes ? `That holds over ${counted(invokes, "invoke")} with inputs that the search did not see.`
      : "It was checked only on the inputs that the search used.",
  ].map((line) => line && el("li", {}, line)))];
}

function repairSection() {
  const card = ({ repair }) => el("article", { class: "card" },
    repair.output
      ? el("h3", {}, `Wrote ${repair.output}, which is ${repair.model} with ${counted(repair.edits.length, "edit")}`)
      : notice("bad", `${repair.model} was not repaired:`, `${repair.problem}. Nothing was written.`),
    [...repair.edits, ...repair.uncured].map((edit) => editCard(edit, repair)),
    repair.before.length && shareTable(repair),
    repair.output && proof(repair));
  const cards = about.boards.filter((board) => board.repair).map(card);
  return cards.length && section("repair", "Repair", "", cards);
}
