// The error of each node along a model. Positions across are percentages, so that the plot fits
// any width while its text keeps its size.

const PLOT = { top: 8, floor: 100, zero: 122, strip: 138, labels: 164, height: 172 };
const MOST_LABELS = 8;
const UNITS = { steps: "in steps", relative: "relative to the largest output" };

// Errors span many powers of ten and are often exactly zero, which gets a line of its own.
function logAxis(values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b), powers[0] ?? 0));
  const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), low + 1));
  const y = (value) => value > 0
    ? PLOT.floor - ((Math.log10(value) - low) / (high - low)) * (PLOT.floor - PLOT.top)
    : PLOT.zero;
  const ticks = ["0"];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 4)) {
    ticks.push(power >= 0 && power < 4 ? String(10 ** power) : `1e${power}`);
  }
  return { y, ticks };
}

function errorPlot(nodes, places, unit, { y, ticks }) {
  const step = 100 / places.size;
  const x = (key, share) => `${(places.get(key) + share) * step}%`;
  const r = places.size > 40 ? 2 : 4;
  const rowLabel = (text, y) => svg("text", { x: -6, y: y + 4, "text-anchor": "end" }, text);
  const marks = (result) => {
    const [key, deviation] = [nodeKey(result), measured(result)];
    const click = () => {
      go({ id: result.id, open: result.id, at: "results" });
      scrollToView();
    };
    return svg("g", { click },
      svg("title", {}, `node ${nodeName(result)}, ${result.operator}: ${result.verdict}`),
      svg("rect", {
        class: tone(result.verdict), x: x(key, 0.05), y: PLOT.strip, width: `${step * 0.9}%`, height: 10,
      }),
      deviation?.unit === unit && [
        svg("line", {
          class: "allowed", x1: x(key, 0), x2: x(key, 1), y1: y(deviation.allowed), y2: y(deviation.allowed),
        }),
        svg("circle", { class: "spread", cx: x(key, 0.5), cy: y(deviation.spread), r: r * 1.7 }),
        svg("circle", { class: `error ${tone(result.verdict)}`, cx: x(key, 0.5), cy: y(deviation.error), r }),
      ]);
  };
  const labelled = [...places.keys()].filter((_, i) => i % Math.ceil(places.size / MOST_LABELS) === 0);
  return svg("svg", { class: "plot", height: PLOT.height, role: "img", "aria-label": "Error by node" },
    ticks.map((tick) => [
      svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(+tick), y2: y(+tick) }),
      rowLabel(tick, y(+tick)),
    ]),
    rowLabel("verdict", PLOT.strip + 5),
    rowLabel("node", PLOT.labels - 4),
    labelled.map((key) => svg("text", { x: x(key, 0.5), y: PLOT.labels, "text-anchor": "middle" }, key)),
    nodes.map(marks));
}

// A plot for each column and unit. They share their axes, so that they can be compared by eye.
function errorPlots({ nodes, columns }) {
  const places = new Map([...new Set(nodes.map(nodeKey))].map((key, place) => [key, place]));
  const byUnit = groupBy(nodes.map(measured).filter(Boolean), (deviation) => deviation.unit);
  return el("div", { class: "plots" }, [...byUnit].map(([unit, deviations]) => {
    const axis = logAxis(deviations.flatMap((d) => [d.error, d.spread, d.allowed]));
    return columns.map((column) => el("figure", {},
      el("figcaption", {}, el("b", {}, column.title), `: error ${UNITS[unit] ?? unit}`),
      errorPlot(nodes.filter((result) => result.column === column), places, unit, axis)));
  }));
}
