// What there is to see of one result.

const VALUES_BEFORE = 2;
const VALUES_SHOWN = 6;

function indexOf(position, shape) {
  const index = [];
  for (const extent of [...shape].reverse()) {
    index.unshift(position % extent);
    position = Math.floor(position / extent);
  }
  return `[${index}]`;
}

// It starts just before the first wrong value.
function differenceTable(difference) {
  const { window_differs: differs, window_start: start, shape } = difference;
  const rows = difference.window_actual.map((actual, i) => el("tr", {},
    el("td", { class: "index" }, indexOf(start + i, shape)),
    el("td", { class: "expected" }, difference.window_expected[i]),
    el("td", { class: "actual" }, differs[i] ? el("mark", {}, actual) : actual)));
  const first = Math.max(0, Math.min(differs.indexOf(true) - VALUES_BEFORE, rows.length - VALUES_SHOWN));
  const body = el("tbody", {}, rows.slice(first, first + VALUES_SHOWN));
  const showAll = (event) => {
    refill(body, rows);
    event.target.remove();
  };
  const size = shape.reduce((a, b) => a * b, 1);
  return [
    el("div", { class: "scroll" }, el("table", { class: "difference" },
      el("thead", {}, el("tr", {}, ["index", "expected", "actual"].map((text) => el("th", {}, text)))),
      body)),
    rows.length > VALUES_SHOWN && el("p", {}, el("button", { class: "more", click: showAll },
      `Show ${rows.length < size ? `${rows.length} of the` : "all"} ${number(size)} values`)),
  ];
}

function commandBox(command) {
  const text = el("pre", {}, command);
  const copy = () => {
    getSelection().selectAllChildren(text);
    // navigator.clipboard does not exist on plain HTTP, which CI servers often use.
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  };
  const reset = () => { button.textContent = "Copy command"; };
  const button = el("button", { click: copy, blur: reset, "aria-live": "polite" }, "Copy command");
  return el("div", { class: "command" }, text, button);
}

function evidence(result) {
  return [
    result.signature && el("p", {}, el("code", {}, result.signature)),
    result.lowerings.length && note(`Rewritten for TFLite: ${result.lowerings.join("; ")}`),
    result.detail && el("p", {}, result.detail),
    result.known && note(`Known fault: ${result.known}`),
    result.difference && differenceTable(result.difference),
    result.log && el("details", {},
      el("summary", {}, "What TFLite and the delegate printed"), el("pre", {}, result.log)),
    result.command && commandBox(result.command),
  ];
}
