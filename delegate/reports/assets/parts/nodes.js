// The nodes of a user's model.

const nodeOrder = (a, b) => (a.subgraph || 0) - (b.subgraph || 0) || a.node - b.node;
const nodeKey = ({ subgraph, node }) => (subgraph ? `${subgraph}:${node}` : String(node));
const nodeName = ({ subgraph, node }) => `${node}${subgraph ? ` of subgraph ${subgraph}` : ""}`;

// After a fallback the answer is TFLite's own, which says nothing of the backend.
const measured = (result) => (result && result.verdict !== "fallback" && result.deviation) || null;

// Each model's name, its whole-model results, its nodes' results in order, and its columns.
function models() {
  const parts = results.filter((result) => result.node !== null || result.operator === "whole model");
  return [...groupBy(parts.map(inFull), (result) => result.suite)].map(([name, itsResults]) => ({
    name,
    wholes: itsResults.filter((result) => result.node === null),
    nodes: itsResults.filter((result) => result.node !== null).sort(nodeOrder),
    columns: columns.filter((column) => itsResults.some((result) => result.column === column)),
  }));
}

const boardOf = ({ board }) => about.boards.find(({ environment }) => environment.board === board);

// What the failures of this result's model on its backend were narrowed to.
const pieces = (result) => boardOf(result).findings.map(([, finding]) => finding.shrunk)
  .filter((piece) => piece?.nodes && piece.suite === result.suite && piece.backend === result.backend);

const outlookOf = (name, column) =>
  boardOf(column).outlooks.find(({ model, backend }) => model === name && backend === column.backend);
