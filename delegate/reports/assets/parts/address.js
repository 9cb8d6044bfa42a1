// The view is kept in the address, after the #, so that it can be shared and Back returns to it.
// It holds the filters, `page`, the `open` case, and the section that the reader is `at`.

let view = {};
const viewListeners = [];

const addressOf = (values) =>
  `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

function setView(values) {
  view = values;
  for (const listener of viewListeners) listener();
}

function go(values, { replace = false } = {}) {
  const isNew = !replace && addressOf(values) !== location.hash;
  history[isNew ? "pushState" : "replaceState"]("visited", "", addressOf(values));
  setView(values);
}

function scrollToView() {
  const opened = view.at === "results" && !view.id && document.querySelector(".case:has(+ .opened)");
  (opened || document.getElementById(view.at))?.scrollIntoView();
}

function readAddress() {
  setView(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  // The browser itself restores the position in a view that was visited before.
  if (!history.state) scrollToView();
  history.replaceState("visited", "");
}

// `values` gives the view to go to, at the time of the click.
function link(values, attributes, ...content) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(values());
    scrollToView();
  };
  return el("a", { href: addressOf(values()), click, ...attributes }, content);
}

const resultsLink = (filters, attributes, ...content) =>
  link(() => ({ ...filters, at: "results" }), attributes, content);
const caseLink = ({ id }, attributes, ...content) =>
  resultsLink({ id, open: id }, attributes, content);
const columnFilter = ({ backend, board }) => ({ backend, board: several && board });
