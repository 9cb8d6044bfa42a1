// The page: a summary, the support map, the findings and a paged list of results.

const PAGE = 100;
const FINDINGS_OPEN = 3;
const about = JSON.parse(document.getElementById("about").textContent);
const boards = about.boards;
const several = boards.length > 1;

function unpack(chunk, position, names, into) {
  chunk.rows[position].forEach((value, field) => { into[names[field]] = chunk.values[value]; });
  return into;
}

function whole(result) {
  result.source.more ??= JSON.parse(result.source.nextElementSibling.textContent);
  return unpack(result.source.more, result.position, about.onDemand, { ...result });
}

// A column is one backend on one board. A case is one id, with its results in every column.
function load() {
  const backends = new Map(about.backends.map((name) => [name, new Map()]));
  const cases = new Map();
  for (const source of document.querySelectorAll("script[data-board]")) {
    const board = Number(source.dataset.board);
    const chunk = JSON.parse(source.textContent);
    for (let position = 0; position < chunk.rows.length; position++) {
      const result = unpack(chunk, position, about.listed, { source, position });
      const { backend } = result;
      result.column = entry(entry(backends, backend, () => new Map()), board, () => {
        const name = boards[board].environment.board;
        return { backend, board, name, title: several ? `${backend}, ${name}` : backend, results: [] };
      });
      result.column.results.push(result);
      entry(cases, result.id, () => []).push(result);
    }
  }
  const all = [...cases.values()];
  const fails = (results) => results.some((result) => result.fails);
  return {
    columns: [...backends.values()].flatMap((byBoard) => [...byBoard.values()]),
    cases: [...all.filter(fails), ...all.filter((results) => !fails(results))],
  };
}

const { columns, cases } = load();
const columnHeads = () => columns.map((column) =>
  el("th", {}, column.backend, several && el("small", {}, column.name)));

function boardCard({ environment: facts, status, problems, partial, baseline }, board) {
  const counts = tally(columns.filter((c) => c.board === board).flatMap((c) => c.results));
  const notice = (kind, title, text) =>
    el("p", { class: `notice ${kind}` }, el("b", {}, `${title} `), text);
  const options = Object.entries(facts.options).map((pair) => pair.join(":")).join(";");
  const lines = [
    [facts.architecture, !facts.emulated.cpu && facts.cpu, facts.os],
    [`${facts.runtime} ${facts.runtime_version}`.trim(), facts.delegate, facts.armnn, options,
      baseline && `against ${baseline}`],
  ];
  const statusTone = { ok: "good", failed: "bad", interrupted: "warn" }[status];
  return el("article", { class: "card board" },
    el("h3", {}, el("span", { class: `status ${statusTone}` }, status.toUpperCase()), facts.board,
      el("span", { class: "totals" }, counts.map(([v, n]) => pill(v, `${number(n)} ${v}`)))),
    bar(counts),
    lines.map((line) => el("p", { class: "soft" }, line.filter(Boolean).join(" · "))),
    facts.interrupted && notice("bad", "Interrupted:", "some cases have no result."),
    problems.map((problem) => notice("bad", "Failed:", problem)),
    Object.entries(facts.emulated).map(([part, how]) =>
      notice("warn", `Emulated ${part.toUpperCase()}:`, how)),
    [partial, ...facts.warnings].filter(Boolean).map((text) => notice("warn", "Warning:", text)),
    Object.entries(facts.absent).map(([name, why]) => notice("none", `${name} not tested:`, why)));
}

const MARKS = {
  good: ["✓", "passed"],
  mixed: ["◐", "some passed, some fell back"],
  warn: ["○", "fell back"],
  bad: ["✗", "failures"],
  none: ["–", "did not run"],
};

function supportChip(column, operator, type, results) {
  const counts = tally(results);
  const has = (kind) => counts.some(([verdict]) => tone(verdict) === kind);
  const mixed = has("good") && has("warn") && "mixed";
  const kind = has("bad") ? "bad" : mixed || ["good", "warn"].find(has) || "none";
  return el("button", {
    class: `chip ${kind}`,
    title: counts.map(([verdict, count]) => `${number(count)} ${verdict}`).join(", "),
    click: () => narrow({ operator, type, backend: column.backend, board: several && column.name }),
  }, `${MARKS[kind][0]} ${type || "no type"}`, bar(counts));
}

function supportMap() {
  const operators = new Map();
  for (const column of columns) {
    for (const result of column.results) {
      const byColumn = entry(operators, result.operator, () => new Map());
      entry(entry(byColumn, column, () => new Map()), result.type, () => []).push(result);
    }
  }
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const rows = [...operators.keys()].sort().map((operator) =>
    el("tr", {}, el("th", {}, operator), columns.map((column) => {
      const types = operators.get(operator).get(column) ?? new Map();
      return el("td", {}, el("div", { class: "chips" }, [...types.keys()].sort(byName).map((type) =>
        supportChip(column, operator, type, types.get(type)))));
    })));
  const legend = Object.entries(MARKS).map(([kind, words]) =>
    el("span", { class: `pill ${kind}` }, words.join(" ")));
  return section("support", "Support", legend, el("div", { class: "card scroll" },
    el("table", { class: "map" }, el("tr", {}, el("th", {}), columnHeads()), rows)));
}

function findingsSection() {
  const all = boards.flatMap((board) => board.findings.map((finding) => [board, finding]));
  const cards = all.map(([board, finding], position) => {
    const { smallest, shrunk, common } = finding;
    const shared = Object.entries(common).map(([name, values]) => `${name} = ${values.join(" or ")}`);
    return el("details", { class: "card finding", ...(position < FINDINGS_OPEN && { open: "" }) },
      el("summary", {}, pill(smallest.verdict, `${number(finding.count)} ${smallest.verdict}`),
        el("b", {}, finding.title), several && el("small", {}, board.environment.board)),
      shared.length && el("p", { class: "soft" }, `In common: ${shared.join("; ")}`),
      evidence(shrunk ?? smallest,
        smallest.command && smallest.command + (shrunk ? "  # before shrinking" : "")),
      finding.saved_in && el("p", { class: "soft" }, `Saved in ${finding.saved_in}`));
  });
  const hint = "failures that look like one cause, each with its smallest case";
  return cards.length && section("findings", "Findings", hint, cards);
}

const filters = {};
const listing = el("div", {});

function filterBar() {
  const choice = (name, values) => el("select", { id: name, "aria-label": name },
    el("option", { value: "" }, `any ${name}`),
    [...new Set(values)].filter(Boolean).map((value) => el("option", { value }, value)));
  const seen = (field) =>
    [...new Set(columns.flatMap((column) => column.results.map((result) => result[field])))].sort();
  const box = (id) => el("input", { id, type: "checkbox" });
  Object.assign(filters, {
    search: el("input", { id: "search", type: "search", placeholder: "Search ids, names and details" }),
    verdict: choice("verdict", seen("verdict")),
    operator: choice("operator", seen("operator")),
    type: choice("type", seen("type")),
    backend: choice("backend", columns.map((column) => column.backend)),
    board: choice("board", columns.map((column) => column.name)),
    failing: box("failing"),
    differing: box("differing"),
  });
  return el("div", { class: "filters", input: () => list(0) },
    filters.search, filters.verdict, filters.operator, filters.type, filters.backend,
    several && filters.board,
    el("label", {}, filters.failing, "fails the run"),
    several && el("label", {}, filters.differing, "differs between boards"));
}

function narrow(values) {
  for (const [name, control] of Object.entries(filters)) {
    if (control.type === "checkbox") control.checked = false;
    else control.value = values[name] || "";
  }
  list(0);
  document.getElementById("results").scrollIntoView();
}

function matching() {
  const words = filters.search.value.trim().toLowerCase();
  const [failing, differing] = [filters.failing.checked, filters.differing.checked];
  const board = filters.board.value;
  const wanted = ["verdict", "operator", "type", "backend"]
    .map((field) => [field, filters[field].value]).filter(([, value]) => value);
  const differs = (result, results) => columns.some((column) => column.backend === result.backend
    && results.find((other) => other.column === column)?.verdict !== result.verdict);
  return cases.filter((results) => results.some((result) =>
    wanted.every(([field, value]) => result[field] === value)
    && (!board || result.column.name === board)
    && (!failing || result.fails)
    && (!differing || differs(result, results))
    && (!words || `${result.id}\n${result.name}\n${result.detail}`.toLowerCase().includes(words))));
}

function caseRow(results) {
  const { id, name } = results[0];
  // Arm's own cases have the backend in their names, so no one name stands for the row.
  const hasName = name !== id && results.every((result) => result.name === name);
  let opened;
  const toggle = () => {
    if (opened?.isConnected) return opened.remove();
    const parts = results.map(whole).map((result) => el("div", { class: "outcome" },
      el("p", {}, pill(result.verdict), el("b", {}, ` ${result.column.title} `),
        el("span", { class: "soft" }, result.name !== id && `${result.suite} / ${result.name}`)),
      evidence(result)));
    opened = el("tr", { class: "opened" }, el("td", { colspan: columns.length + 1 }, parts));
    row.after(opened);
  };
  const row = el("tr", { class: "case", click: toggle },
    el("td", {}, el("button", {}, id), hasName && el("small", {}, name)),
    columns.map((column) => {
      const result = results.find((candidate) => candidate.column === column);
      const remark = { class: result?.fails ? "alarm" : "" };
      return el("td", {}, result && [pill(result.verdict), el("small", remark, result.remark)]);
    }));
  return row;
}

function list(start) {
  const found = matching();
  const shown = found.slice(start, start + PAGE);
  const turn = (id, text, to) => to >= 0 && to < found.length
    && el("button", { id, click: () => list(to) }, text);
  const range = found.length > PAGE ? `${number(start + 1)} to ${number(start + shown.length)} of ` : "";
  listing.replaceChildren(
    el("p", { class: "pager" }, el("span", { id: "count" }, range + counted(found.length, "case")),
      turn("previous", "Previous", start - PAGE), turn("next", "Next", start + PAGE)),
    el("div", { class: "card scroll" }, el("table", { class: "cases" },
      el("tr", {}, el("th", {}, "Case"), columnHeads()), shown.map(caseRow))));
}

document.querySelector("main").replaceWith(el("main", {},
  el("h1", {}, "delegate-check", el("small", {}, "Did the delegate run it, and is the answer right?")),
  el("div", { class: "boards" }, boards.map(boardCard)),
  modelSection(columns, (result) => narrow({ search: result.id })),
  supportMap(),
  findingsSection(),
  section("results", "Results", "choose a case to see its evidence", filterBar(), listing)));
list(0);
