// Numbers as text.

const number = (value) => value.toLocaleString("en-GB");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function figure(value) {
  const rounded = Number(value.toPrecision(3));
  return rounded && Math.abs(rounded) < 0.001 ? rounded.toExponential() : String(rounded);
}

const amount = (value, unit) => (unit === "steps" ? counted(value, "step") : figure(value));

// Of an error, as a share of the largest right value.
const offBy = (size) => `off by ${size < 10 ? `${figure(100 * size)}\u00a0%` : `${size.toPrecision(2)} times the largest value`}`;

// [0, 1, 2, 5] is "0-2, 5".
function ranges(numbers) {
  const runs = [];
  for (const value of [...numbers].sort((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === value - 1) runs.at(-1)[1] = value;
    else runs.push([value, value]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}

const resultCount = (results, cases) => `${counted(results, "result")} from ${counted(cases, "case")}`;
