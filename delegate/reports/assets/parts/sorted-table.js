// A table that sorts by the heading that is chosen, and the other way if it is chosen again.

const ROWS_AT_FIRST = 200;

// A heading is { title, compare(a, b), descending }. `cells` gives the cells of one item's row.
function sortedTable(name, headings, items, cells) {
  let [chosen, sign, limit] = [headings[0], 1, ROWS_AT_FIRST];
  const body = el("tbody", {});
  const heads = headings.map((heading) => {
    const click = () => {
      sign = heading === chosen ? -sign : heading.descending ? -1 : 1;
      chosen = heading;
      draw();
    };
    return el("th", {}, el("button", { click }, heading.title));
  });
  const showAll = () => {
    limit = items.length;
    draw();
  };
  const more = el("button", { click: showAll }, `Show all ${number(items.length)} rows`);
  function draw() {
    const order = sign > 0 ? "ascending" : "descending";
    heads.forEach((head, i) => { head.ariaSort = headings[i] === chosen ? order : null; });
    const sorted = [...items].sort((a, b) => sign * chosen.compare(a, b));
    refill(body, sorted.slice(0, limit).map((item) => el("tr", {}, cells(item))));
    more.hidden = limit >= items.length;
  }
  draw();
  const table = el("table", { class: `rows sorted ${name}` }, el("thead", {}, el("tr", {}, heads)), body);
  return [el("div", { class: "scroll tall" }, table), more];
}
