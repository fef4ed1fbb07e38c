// The current selection as commands to paste elsewhere.

import { entries, type Filter, type Parameters } from "./api";

function sqlText(text: string | undefined): string {
  return text === undefined ? "NULL" : `'${text.replaceAll("'", "''")}'`;
}

function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export function asSql({ q, bbox, from, to }: Filter): string {
  const filters = [
    q && `query => ${sqlText(q)}`,
    bbox && `area => starling.box(${bbox.join(", ")})`,
    (from || to) && `during => tstzrange(${sqlText(from)}, ${sqlText(to)})`,
  ].filter(Boolean);
  return [
    "SELECT source, id, created_at, author, text, sentiment, geom",
    [
      "FROM starling.search(NULL::social.posts",
      ...filters,
      "max_rows => 1000); -- NULL for every match",
    ].join(",\n  "),
  ].join("\n");
}

export function asCurl(url: string, parameters: Parameters, file: string, needsKey: boolean): string {
  return [
    `curl --fail --get ${shellWord(url)}`,
    ...(needsKey ? ['--header "Authorization: Bearer $STARLING_API_KEY"'] : []),
    ...entries(parameters).map(([name, value]) => `--data-urlencode ${shellWord(`${name}=${value}`)}`),
    `--output ${file}`,
  ].join(" \\\n  ");
}
