"use strict";
// The pieces that the page is made of. Text enters it only through `make`, and only as text.

const FAILURES = ["wrong", "error", "crash", "timeout", "flaky"];
const VERDICTS = ["pass", "fallback", ...FAILURES, "unsupported", "skipped"];
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

const number = (value) => value.toLocaleString("en-GB");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tone = (verdict) =>
  FAILURES.includes(verdict) ? "bad" : { pass: "good", fallback: "warn" }[verdict] || "none";

function visible(text) {
  return String(text).replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function make(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(3)) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

const el = (tag, attributes, ...children) => make(document.createElement(tag), attributes, children);
const pill = (verdict, text = verdict) => el("span", { class: `pill ${tone(verdict)}` }, text);
const scrolling = (content) => el("div", { class: "scroll" }, content);

function section(id, title, hint, ...content) {
  return el("section", { id }, el("h2", {}, title, el("small", {}, hint)), content);
}

function entry(map, key, create) {
  if (!map.has(key)) map.set(key, create());
  return map.get(key);
}

function tally(results) {
  const counts = Object.fromEntries(VERDICTS.map((verdict) => [verdict, 0]));
  for (const result of results) counts[result.verdict] += 1;
  return Object.entries(counts).filter(([, count]) => count);
}

function bar(counts) {
  const parts = counts.map(([verdict, n]) => el("i", { class: tone(verdict), style: `flex:${n}` }));
  return el("span", { class: "bar" }, parts);
}

function indexOf(position, shape) {
  const index = [];
  for (const extent of [...shape].reverse()) {
    index.unshift(position % extent);
    position = Math.floor(position / extent);
  }
  return `[${index}]`;
}

function differenceTable(difference) {
  const { window_differs: differs, window_start: start, shape } = difference;
  const row = (title, values, mark) =>
    el("tr", { class: title }, el("th", {}, title),
      values.map((value, i) => el("td", {}, mark && differs[i] ? el("mark", {}, value) : value)));
  const size = shape.reduce((a, b) => a * b, 1);
  const part = differs.length < size ? `; ${differs.length} are shown` : "";
  return [
    scrolling(el("table", { class: "difference" },
      row("index", differs.map((_, i) => indexOf(start + i, shape))),
      row("expected", difference.window_expected),
      row("actual", difference.window_actual, true))),
    part && el("p", { class: "soft" }, `The output has ${number(size)} elements${part}.`),
  ];
}

function evidence(result, command = result.command) {
  return [
    result.signature && el("p", {}, el("code", {}, result.signature)),
    result.lowerings.length && el("p", { class: "soft" }, `Lowered: ${result.lowerings.join("; ")}`),
    result.detail && el("p", {}, result.detail),
    result.difference && differenceTable(result.difference),
    result.log && el("details", {}, el("summary", {}, "Native log"), el("pre", {}, result.log)),
    command && el("pre", { class: "command" }, command),
  ];
}
