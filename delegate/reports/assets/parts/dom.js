// Making elements. Text enters the page only through `make`, and only as text.

const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function visible(text) {
  return String(text).replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// An attribute that is a function is a listener. A child that is false, 0 or "" is left out.
function make(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

const el = (tag, attributes, ...children) => make(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(element, ...children) {
  element.replaceChildren();
  return make(element, {}, children);
}

const note = (...text) => el("p", { class: "soft" }, text);
const notice = (kind, title, text) =>
  el("p", { class: `notice ${kind}` }, el("b", {}, `${title} `), text);

// From pairs of a word and its meaning.
const glossary = (pairs) => el("dl", { class: "glossary" },
  pairs.map(([word, meaning]) => el("div", {}, el("dt", {}, word), el("dd", {}, meaning))));

const section = (id, title, hint, ...content) =>
  el("section", { id }, el("h2", {}, title), hint && note(hint), content);

// `content` is called when the reader first opens it.
function disclosure(attributes, summary, content) {
  const fill = () => details.open && details.children.length === 1 && make(details, {}, [content()]);
  const details = el("details", { ...attributes, toggle: fill }, el("summary", {}, summary));
  fill();
  return details;
}
