// The error of each node along a model, beside TFLite's own spread and the allowance.

const svg = (tag, attributes, ...children) =>
  make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const PLOT = { width: 1100, left: 80, right: 12, top: 14, floor: 150, zero: 172, strip: 190 };
const UNITS = { steps: "in quantisation steps", relative: "relative to the largest output" };

const figure = (value) => String(Number(value.toPrecision(3)));
const deviationText = ({ error, spread, allowed }) =>
  `error ${figure(error)}, spread ${figure(spread)}, allowed ${figure(allowed)}`;

// Errors span many powers of ten and are often exactly zero, which gets a line of its own.
function logAxis(values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b), powers[0] ?? 0));
  const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), low + 1));
  const y = (value) => value > 0
    ? PLOT.floor - ((Math.log10(value) - low) / (high - low)) * (PLOT.floor - PLOT.top)
    : PLOT.zero;
  const ticks = ["0"];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 6)) {
    ticks.push(power >= 0 && power < 4 ? String(10 ** power) : `1e${power}`);
  }
  return { y, ticks };
}

function plot(results, unit, { y, ticks }, choose) {
  const measured = results.filter((result) => result.deviation?.unit === unit);
  const last = results.reduce((most, result) => Math.max(most, result.node), 0);
  const step = (PLOT.width - PLOT.left - PLOT.right) / (last + 1);
  const x = (node) => PLOT.left + (node + 0.5) * step;
  const radius = Math.max(1.5, Math.min(4, step / 3));
  const label = (text, x, y, anchor) => svg("text", { x, y: y + 4, "text-anchor": anchor }, text);
  const point = (result) => [
    { click: () => choose(result) },
    svg("title", {}, `node ${result.node}, ${result.operator}: ${result.verdict}`,
      result.deviation && `\n${deviationText(result.deviation)}`),
  ];
  const nodes = [];
  for (let node = 0; node <= last; node += Math.ceil((last + 1) / 32)) nodes.push(node);
  return svg("svg", { viewBox: `0 0 ${PLOT.width} 224`, role: "img", "aria-label": "Error by node" },
    ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${PLOT.left} ${y(+tick)}H${PLOT.width - PLOT.right}` }),
      label(tick, PLOT.left - 8, y(+tick), "end"),
    ]),
    label("verdict", PLOT.left - 8, PLOT.strip + 4, "end"),
    label("node", PLOT.left - 8, 213, "end"),
    nodes.map((node) => label(String(node), x(node), 213, "middle")),
    results.map((result) => svg("g", ...point(result), svg("rect", {
      class: tone(result.verdict), x: x(result.node) - step * 0.45, y: PLOT.strip,
      width: step * 0.9, height: 8,
    }))),
    measured.map((result) => {
      const { error, spread, allowed } = result.deviation;
      const cx = x(result.node);
      return svg("g", ...point(result),
        svg("path", { class: "allowed", d: `M${cx - step / 2} ${y(allowed)}h${step}` }),
        svg("circle", { class: "spread", cx, cy: y(spread), r: radius * 1.7 }),
        svg("circle", { class: `error ${tone(result.verdict)}`, cx, cy: y(error), r: radius }));
    }));
}

function modelSection(columns, choose) {
  // Plots in one unit share an axis, so that backends and boards can be compared by eye.
  const axes = new Map();
  const axis = (unit) => entry(axes, unit, () => logAxis(columns.flatMap((column) => column.results)
    .flatMap(({ deviation: d }) => (d?.unit === unit ? [d.error, d.spread, d.allowed] : []))));
  const figures = columns.flatMap((column) => {
    const models = new Map();
    for (const result of column.results) {
      if (result.node !== null) entry(models, whole(result).suite, () => []).push(result);
    }
    return [...models].flatMap(([model, results]) => {
      const units = new Set(results.flatMap((result) => result.deviation?.unit ?? []));
      const first = results.filter((r) => FAILURES.includes(r.verdict)).sort((a, b) => a.node - b.node)[0];
      return [...(units.size ? units : [""])].map((unit) => el("figure", { class: "card" },
        el("figcaption", {}, el("b", {}, `${model} on ${column.title}`),
          unit && `, ${UNITS[unit] ?? unit} `,
          first && pill(first.verdict, `first bad node: ${first.node}, ${first.operator}`)),
        plot(results, unit, axis(unit), choose)));
    });
  });
  const key = "● the backend's error   ○ the spread between TFLite's own kernels   ─ the allowance";
  return figures.length && section("model", "Error along the model", key, figures);
}
