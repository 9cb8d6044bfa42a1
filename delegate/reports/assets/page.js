// The page. Files in parts/ and sections/ only define things, in one scope; this one runs last.

// Each gives a `section`, or nothing if the report has no use for it.
const SECTIONS = [
  shippingSection,
  repairSection,
  summarySection,
  comparisonSection,
  speedSection,
  modelSection,
  findingsSection,
  supportSection,
  resultsSection,
];

const about = JSON.parse(document.getElementById("about").textContent);
const several = about.boards.length > 1;
const { results, columns, cases } = load();

function sectionLink({ id, firstChild: heading }) {
  const values = () => ({ ...view, at: id });
  const anchor = link(values, {}, heading.textContent);
  viewListeners.push(() => { anchor.href = addressOf(values()); });
  return anchor;
}

const sections = SECTIONS.map((draw) => draw()).filter(Boolean);
document.querySelector("main").replaceWith(el("main", {},
  el("h1", {}, "delegate-check", el("small", {}, "Did the delegate run it, and is the answer right?")),
  el("nav", { "aria-label": "Sections" }, sections.map(sectionLink)),
  sections));
addEventListener("popstate", readAddress);
readAddress();
