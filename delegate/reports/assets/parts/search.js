// Finding words in the fields of a result. Most values repeat, so each is looked at once.

const searchWords = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

// "add" is also in "padding", so the name of an operator or of a type finds only that.
function wordTest(word) {
  const field = ["operator", "type"].find((name) => results.some((r) => r[name].toLowerCase() === word));
  if (!field) return textTest(word);
  const isIt = (name) => name.toLowerCase() === word;
  return (result) => isIt(result[field]) || (result.operator === "graph" && inFull(result).operators.some(isIt));
}

function textTest(word) {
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
