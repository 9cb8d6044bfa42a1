// Models against backends: what can ship, and why not the rest.

function shippingSection() {
  const all = models();
  const cell = (model, position, column) => {
    const outlook = outlookOf(model.name, column);
    const click = (event) => {
      event.preventDefault();
      const card = document.querySelectorAll("#model .model")[position];
      card.open = true;
      card.scrollIntoView();
    };
    return columnCell(column, outlook && [
      el("a", { href: "#at=model", click }, el("span", { class: `pill ${outlook.tone}` }, outlook.title)),
      el("small", {}, outlook.why.replace(/^./, (letter) => letter.toUpperCase())),
    ]);
  };
  const rows = all.map((model, position) =>
    el("tr", {}, el("th", {}, model.name), columns.map((column) => cell(model, position, column))));
  return all.length && section("shipping", "What can ship", "",
    el("div", { class: "card scroll" }, columnTable("shipping", "Model", rows)));
}
