// Which results the view asks for, and the controls that set it.

const CHOICES = ["verdict", "operator", "type", "backend", "board"];
const SWITCHES = {
  failing: { label: "fails the run", test: (result) => result.fails },
  misleading: { label: "wrong after a fallback", test: (result) => result.misleads },
  differing: {
    label: "differs between boards",
    needsBoards: true,
    test: (result) => result.case.some((other) =>
      other.backend === result.backend && other.verdict !== result.verdict),
  },
  unmatched: {
    label: "missing on a board",
    needsBoards: true,
    test: (result) =>
      result.case.filter((other) => other.backend === result.backend).length < about.boards.length,
  },
};
// Set by links, and not by a control.
const LINKED = { finding: "finding", id: "case" };
const FILTERS = ["search", ...CHOICES, ...Object.keys(SWITCHES), ...Object.keys(LINKED)];

const activeFilters = () =>
  Object.fromEntries(FILTERS.filter((name) => view[name]).map((name) => [name, view[name]]));

function filterTest() {
  const tests = Object.entries(activeFilters()).flatMap(([name, value]) => {
    if (name === "search") return searchWords(value).map(wordTest);
    return SWITCHES[name]?.test ?? ((result) => String(result[name]) === value);
  });
  return (result) => tests.every((test) => test(result));
}

function setFilter(name, value, options) {
  go({ ...activeFilters(), [name]: value, at: "results" }, options);
}

function searchControl() {
  // Back undoes a whole search, and not one letter of it.
  let typed;
  const input = () => {
    setFilter("search", box.value, { replace: typed === view });
    typed = view;
  };
  const box = el("input", {
    id: "search", type: "search", autocomplete: "off", "aria-label": "Search",
    placeholder: "Search every field, as in: add qint8", input, change: () => { typed = null; },
  });
  viewListeners.push(() => { box.value = view.search ?? ""; });
  return box;
}

function choiceControl(name) {
  const values = new Set();
  for (const result of results) values.add(result[name]);
  const option = (value) => el("option", { value }, value);
  const select = el("select",
    { id: name, autocomplete: "off", "aria-label": name, input: () => setFilter(name, select.value) },
    el("option", { value: "" }, `any ${name}`), [...values].filter(Boolean).sort().map(option));
  viewListeners.push(() => {
    // An address from another report may name what this one lacks.
    if (view[name] && !values.has(view[name])) select.append(option(view[name]));
    values.add(view[name]);
    select.value = view[name] || "";
  });
  return select;
}

function switchControl([name, { label }]) {
  const input = () => setFilter(name, box.checked && "yes");
  const box = el("input", { id: name, type: "checkbox", autocomplete: "off", input });
  viewListeners.push(() => { box.checked = Boolean(view[name]); });
  return el("label", {}, box, label);
}

function filterBar() {
  const linked = el("span", { id: "linked" });
  const clear = el("button", { id: "clear", click: () => go({ at: "results" }) }, "Clear filters");
  viewListeners.push(() => {
    refill(linked, Object.entries(LINKED).map(([name, noun]) => view[name]
      && el("button", { click: () => setFilter(name, "") }, `Only ${noun} ${view[name]} ✕`)));
    clear.ariaDisabled = !Object.keys(activeFilters()).length;
  });
  return el("div", { class: "filters" },
    searchControl(),
    CHOICES.filter((name) => several || name !== "board").map(choiceControl),
    Object.entries(SWITCHES).filter(([, its]) => several || !its.needsBoards).map(switchControl),
    clear, linked);
}
