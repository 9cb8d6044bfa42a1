// Reading the results that html_report.py put in the page.

function entry(map, key, create) {
  if (!map.has(key)) map.set(key, create());
  return map.get(key);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) entry(groups, keyOf(item), () => []).push(item);
  return groups;
}

function unpack(chunk, position, names, into) {
  const row = chunk.rows[position];
  for (let field = 0; field < row.length; field++) into[names[field]] = chunk.values[row[field]];
  return into;
}

const onDemand = (source) => (source.more ??= JSON.parse(source.nextElementSibling.textContent));

// A result with all of its fields, those that were not read as the page opened included.
const inFull = (result) =>
  unpack(onDemand(result.source), result.position, about.onDemand, { ...result });

// A column is one backend on one board. A case is the results of one id, one for each column.
function load() {
  const backends = new Map(about.backends.map((name) => [name, new Map()]));
  const results = [];
  for (const source of document.querySelectorAll("script[data-board]")) {
    const board = about.boards[source.dataset.board].environment.board;
    const chunk = (source.listed = JSON.parse(source.textContent));
    for (let position = 0; position < chunk.rows.length; position++) {
      const result = unpack(chunk, position, about.listed, { source, position, board });
      const { backend } = result;
      result.column = entry(entry(backends, backend, () => new Map()), board, () =>
        ({ backend, board, title: several ? `${backend} on ${board}` : backend, results: [] }));
      result.column.results.push(result);
      results.push(result);
    }
  }
  const cases = [...groupBy(results, (result) => result.id).values()];
  for (const itsResults of cases) for (const result of itsResults) result.case = itsResults;
  const rank = (itsResults) => 2 * itsResults.some((r) => r.fails) + itsResults.some(isFailure);
  const ranked = groupBy(cases, rank);
  return {
    results,
    columns: [...backends.values()].flatMap((byBoard) => [...byBoard.values()]),
    cases: [3, 2, 1, 0].flatMap((key) => ranked.get(key) ?? []),
  };
}

// The result of the same case and backend on another board, if there is one.
const counterpart = (result, board) =>
  result.case.find((other) => other.backend === result.backend && other.board === board);
