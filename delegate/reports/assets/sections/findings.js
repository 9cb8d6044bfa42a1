// Failures that look like one cause. What several boards share is shown once.

const FINDINGS_OPEN = 3;

// What became of a finding's cases on one board, which may not have the fault.
function findingOnBoard(members, board) {
  const there = new Set(members.map((result) => counterpart(result, board)).filter(Boolean));
  return el("li", {}, `${board}: `, there.size ? tally(there).map(countPill) : "not run");
}

// Boards on which `textOf` gives the same text share one line.
function boardNotes(versions, title, textOf) {
  return [...groupBy(versions, ({ finding }) => textOf(finding))].map(([text, its]) =>
    text && note(title, its.length < versions.length && ` (on ${boardNames(its)})`, `: ${text}`));
}

const boardNames = (versions) => versions.map(({ board }) => board).join(", ");
const inCommon = ({ common }) =>
  Object.entries(common).map(([name, values]) => `${name} = ${values.join(" or ")}`).join("; ");
const knownFaults = ({ known, count }) =>
  Object.entries(known).map(([title, n]) => `${title} (${n} of ${counted(count, "case")})`).join("; ");

// `versions` holds the finding of each board that has it, and `members` the results of them all.
function findingCard(key, versions, members, open) {
  const { board, finding: { title, smallest, shrunk } } =
    versions.find(({ finding }) => finding.shrunk) ?? versions[0];
  const size = counted(new Set(members.map((result) => result.id)).size, "case");
  const content = () => [
    el("p", {}, resultsLink({ finding: String(key) }, { class: "its-cases" }, `List its ${size}`)),
    several && el("ul", { class: "on-boards" },
      about.boards.map(({ environment }) => findingOnBoard(members, environment.board))),
    boardNotes(versions, "Operators", (its) => its.title !== title && its.operators.join(", ")),
    members.length > 1 && boardNotes(versions, "All of them have", inCommon),
    boardNotes(versions, "Known faults", knownFaults),
    boardNotes(versions, "Files that reproduce it", (its) => its.saved_in),
    el("h4", {}, shrunk ? "The smallest example" : "The smallest case",
      shrunk && shrunk.name !== smallest.name && `: ${shrunk.name}`),
    note("From ", caseLink(smallest, {}, smallest.id), several && ` on ${board}`),
    evidence({ ...(shrunk ?? smallest), command: "" }),
    smallest.command && [
      note(shrunk ? "This runs the case that the example was cut down from:" : "This runs it again:"),
      commandBox(smallest.command),
    ],
  ];
  return disclosure({ class: "card finding", open },
    [countPill([smallest.verdict, members.length]), el("b", {}, title),
      el("small", {}, `finding ${key}`, several && `, on ${boardNames(versions)}`)],
    content);
}

function findingsSection() {
  const all = about.boards.flatMap(({ environment: { board }, findings }) =>
    findings.map(([key, finding]) => ({ key, board, finding })));
  const members = groupBy(results, (result) => result.finding);
  const cards = [...groupBy(all, ({ key }) => key)].map(([key, versions], position) =>
    findingCard(key, versions, members.get(key), position < FINDINGS_OPEN));
  return cards.length && section("findings", "Findings",
    "A finding is a group of failures that seem to have one cause.", cards);
}
