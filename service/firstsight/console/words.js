// Numbers and names as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

export const quoted = (name) => `“${name}”`;

/** Rounding never claims that a score is certain or impossible. */
export function percent(score) {
  if (score < 0.005) return "<1%";
  return score > 0.995 && score < 1 ? ">99%" : `${Math.round(100 * score)}%`;
}

/** The form in which names are compared. It comes close to the server's, which has the last word. */
export const nameKey = (name) => name.trim().replace(/\s+/g, " ").toUpperCase().toLowerCase().normalize();
