// Writing the query language.

/** A value as one term, whatever characters it holds. */
export function literal(value: string): string {
  return /^[\p{L}\p{N}\p{M}_]+$/u.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`;
}

export function fieldTerm(field: string, value: string): string {
  return `${field}:${literal(value)}`;
}

/** What was typed and every term must hold. Brackets keep a typed OR to itself. */
export function allOf(typed: string, terms: string[]): string {
  const text = typed.trim();
  if (!text) return terms.join(" ");
  return terms.length ? `(${text}) ${terms.join(" ")}` : text;
}
