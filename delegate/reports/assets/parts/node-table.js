// Each node's verdict and error, on every backend.

// A failure that gave no answer is worse than any error, and a node that did not run has none.
function errorSize(result) {
  return measured(result)?.error ?? (result && isFailure(result) ? Number.MAX_VALUE : -1);
}

function errorCell(result) {
  const deviation = measured(result);
  const piece = result && pieces(result).find((its) => its.nodes?.includes(result.node) && (its.subgraph ?? 0) === result.subgraph);
  return el("td", {}, result && resultPill(result), piece && [" ", pill(piece.verdict, `${piece.verdict} as ${piece.name}`)], deviation && [
    " ", el("span", { class: "amount" }, amount(deviation.error, deviation.unit)),
    el("small", {}, `tolerance ${amount(deviation.allowed, deviation.unit)}`),
  ]);
}

function nodeTable({ nodes, columns }) {
  const on = (column, row) => row.find((result) => result.column === column);
  const headings = [
    { title: "Node", compare: ([a], [b]) => nodeOrder(a, b) },
    ...columns.map((column) => ({
      title: `Error on ${column.title}`,
      descending: true,
      compare: (a, b) => errorSize(on(column, a)) - errorSize(on(column, b)),
    })),
  ];
  return sortedTable("nodes", headings, [...groupBy(nodes, nodeKey).values()], (row) => [
    el("th", {}, caseLink(row[0], {}, nodeName(row[0]), el("small", {}, row[0].operator))),
    columns.map((column) => errorCell(on(column, row))),
  ]);
}
