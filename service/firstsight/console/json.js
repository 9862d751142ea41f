// JSON that survives being read and written again.

/** Keeps each number as it was written. `JSON.parse` alone would round a long id, and turn 1.0 into 1. */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value));
