// A case's row in the list of results, which opens to show its evidence.

function openedRow(itsResults) {
  const outcome = (result) => el("div", { class: "outcome" },
    el("p", {}, resultPill(result), el("b", {}, ` ${result.column.title} `),
      result.name !== result.id && el("span", { class: "soft" }, `${result.suite} / ${result.name}`)),
    evidence(result));
  return el("tr", { class: "opened" },
    el("td", { colspan: columns.length + 1 }, itsResults.map(inFull).sort(worstFirst).map(outcome)));
}

// Results that do not pass `isWanted` are shown faintly, for comparison.
function caseRows(itsResults, isWanted) {
  const { id, name } = itsResults[0];
  // Arm's own cases have the backend in their names, so no one name stands for the row.
  const hasName = name !== id && itsResults.every((result) => result.name === name);
  let opened = view.open === id && openedRow(itsResults);
  const button = el("button", { "aria-expanded": String(Boolean(opened)) }, id);
  const toggle = () => {
    if (opened) opened.remove();
    opened = !opened && openedRow(itsResults);
    button.ariaExpanded = Boolean(opened);
    go({ ...view, open: opened && id, at: "results" }, { replace: true });
    if (!opened) return;
    row.after(opened);
    (opened.querySelector("mark") ?? row).scrollIntoView({ block: "nearest" });
  };
  const cell = (column) => {
    const result = itsResults.find((candidate) => candidate.column === column);
    return columnCell(column, result && el("div", { class: !isWanted(result) && !view.differing && "faint" },
      resultPill(result), result.verdict === "wrong" && result.size && el("small", { class: "size" }, offBy(result.size)),
      el("small", { class: result.fails && "alarm" }, result.remark)));
  };
  const row = el("tr", { class: "case", click: toggle },
    el("th", {}, button, hasName && el("small", {}, name)), columns.map(cell));
  return [row, opened];
}

const isOpen = (list, id) =>
  [...list.querySelectorAll("[aria-expanded=true]")].some((button) => button.textContent === visible(id));
