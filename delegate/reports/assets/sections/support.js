// The support map: operator and type against backend and board.

const MARKS = { good: "✓", warn: "○", bad: "✗", none: "–" };

function supportCell(itsResults) {
  const [{ column, operator, type }] = itsResults;
  const counts = tally(itsResults);
  const misleading = itsResults.filter((result) => result.misleads).length;
  const kind = misleading ? "bad" : tone(counts[0][0]);
  return resultsLink({ operator, type, ...columnFilter(column) }, { class: `chip ${kind}` },
    el("b", {}, `${MARKS[kind]} ${type || "no type"}`),
    el("span", { class: "counts" },
      counts.map(([verdict, count]) => el("span", {}, `${number(count)} ${verdict}`)),
      misleading && el("span", {}, `${number(misleading)} wrong in TFLite`)),
    bar(counts));
}

function supportSection() {
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const sortedGroups = (items, field) =>
    [...groupBy(items, (result) => result[field])].sort(([a], [b]) => byName(a, b));
  const rows = sortedGroups(results, "operator").map(([operator, itsResults]) => {
    const byColumn = groupBy(itsResults, (result) => result.column);
    return el("tr", {}, el("th", {}, operator), columns.map((column) =>
      columnCell(column, byColumn.has(column) && el("div", { class: "chips" },
        sortedGroups(byColumn.get(column), "type").map(([, ofType]) => supportCell(ofType))))));
  });
  return rows.length && section("support", "Support",
    "Results by operator and type, the worst verdict first. Choose a cell to list them.",
    el("div", { class: "card scroll tall" }, columnTable("map", "Operator", rows)));
}
