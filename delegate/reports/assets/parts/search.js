// Finding words in the fields of a result. Most values repeat, so each is looked at once.

const searchWords = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

function wordTest(word) {
  const found = new Map();
  const isIn = (chunk, position) => {
    chunk.texts ??= chunk.values.map((value) =>
      [value].flat().filter((part) => typeof part === "string").join("\n").toLowerCase());
    const hits = entry(found, chunk, () => chunk.texts.map((text) => text.includes(word)));
    return chunk.rows[position].some((value) => hits[value]);
  };
  return ({ source, position, board }) => isIn(source.listed, position)
    || isIn(onDemand(source), position) || (several && board.toLowerCase().includes(word));
}

// "add" is also in "padding", so cases whose operator or type is a word itself come first.
function closestFirst(found, words) {
  const score = ([{ operator, type }]) =>
    words.includes(operator.toLowerCase()) + words.includes(type.toLowerCase());
  const scored = groupBy(found, score);
  return [2, 1, 0].flatMap((key) => scored.get(key) ?? []);
}
