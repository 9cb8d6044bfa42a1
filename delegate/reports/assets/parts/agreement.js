// A whole model's answer in classes, objects, pixels or tokens.

function tokenStrip({ positions, differing_positions: differing = [] }) {
  const cell = (position, place) => [
    place && position > positions[place - 1] + 1 && el("li", { class: "gap" }, `… ${position}`),
    el("li", { class: differing.includes(position) ? "bad" : "good", title: `position ${position}` }),
  ];
  return el("figure", {},
    el("ol", { class: "tokens" }, el("li", { class: "gap" }, String(positions[0])), positions.map(cell)),
    el("figcaption", { class: "soft" }, "Each token by its position. A tall red one is not the reference's."));
}

function agreement(whole, sentences = []) {
  const { picture, positions, disagreements = [] } = whole.agreement ?? {};
  return [
    sentences.length && el("ul", { class: "agreement" }, sentences.map((line) => el("li", {}, line))),
    positions?.length && tokenStrip(whole.agreement),
    picture && el("figure", {},
      el("img", { src: `data:image/png;base64,${picture}`, alt: "The sample with each answer drawn on it" }),
      el("figcaption", { class: "soft" }, disagreements.length ? `The worst sample, ${disagreements[0].sample}` : "The first sample",
        `. Left: the reference's answer. Right: that of ${whole.backend}.`)),
  ];
}
