// The list of cases that match the filters, a page at a time.

const PAGE = 100;

function matching() {
  const isWanted = filterTest();
  let count = 0;
  const found = cases.filter((itsResults) => {
    const before = count;
    for (const result of itsResults) count += isWanted(result);
    return count > before;
  });
  // A wrong shape has no size, and is as wrong as can be.
  const worst = (itsResults) => Math.max(...itsResults.filter(isWanted).map((r) => r.size ?? 1e31));
  if (view.verdict === "wrong") found.sort((a, b) => worst(b) - worst(a));
  return { isWanted, count, found };
}

function resultsSection() {
  let [drawn, page, pages] = [null, 1, 1];
  const [count, place] = [el("b", { id: "count", role: "status" }), el("span", { id: "page" })];
  const list = el("div", { class: "list" });
  // A button that is really disabled would lose the focus.
  const turn = (id, text, by) => el("button", {
    id,
    click: () => {
      if (page + by < 1 || page + by > pages) return;
      go({ ...activeFilters(), page: page + by, at: "results" });
      scrollBy(0, list.getBoundingClientRect().top - pager.getBoundingClientRect().bottom);
    },
  }, text);
  const [previous, next] = [turn("previous", "Previous", -1), turn("next", "Next", 1)];
  const pager = el("div", { class: "pager" }, previous, next, place);

  viewListeners.push(() => {
    // Opening a case or moving to a section leaves the rows, and the focus in them, as they are.
    const wanted = addressOf({ ...activeFilters(), page: view.page });
    if (wanted === drawn && (!view.open || isOpen(list, view.open))) return;
    drawn = wanted;
    const { isWanted, found, count: total } = matching();
    pages = Math.max(1, Math.ceil(found.length / PAGE));
    page = Math.min(pages, Math.max(1, Math.floor(view.page) || 1));
    refill(count, resultCount(total, found.length));
    refill(place, `Page ${number(page)} of ${number(pages)}`);
    [previous.ariaDisabled, next.ariaDisabled] = [page === 1, page === pages];
    const rows = found.slice((page - 1) * PAGE, page * PAGE).map((its) => caseRows(its, isWanted));
    refill(list, el("div", { class: "card scroll" },
      rows.length ? columnTable("cases", "Case", rows) : note("No result matches.")));
  });
  return section("results", "Results", "A row for each case, failures first. Choose one to see its evidence.",
    filterBar(), el("p", {}, count), pager, list);
}
