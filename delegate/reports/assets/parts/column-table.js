// A table with a column for each backend on each board. On a narrow screen the cells of a row are
// stacked, and each shows its column's name.

const columnCell = (column, ...content) => el("td", { "data-label": visible(column.title) }, content);

function columnTable(name, title, rows) {
  const heads = columns.map((column) =>
    el("th", {}, column.backend, several && el("small", {}, column.board)));
  return el("table", { class: `rows stacked ${name}` },
    el("thead", {}, el("tr", {}, el("th", {}, title), heads)), el("tbody", {}, rows));
}
