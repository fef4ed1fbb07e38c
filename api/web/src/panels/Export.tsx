import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { apiKey, routeWithKey } from "../api";
import { Checkbox, Dialog, Icon, Segments } from "../controls";
import { formatPosts } from "../format";
import { asCurl, asSql } from "../snippets";
import { matches } from "../state/data";
import { selection } from "../state/selection";

const FORMATS = [
  ["csv", "CSV"],
  ["jsonl", "JSON Lines"],
  ["geojson", "GeoJSON"],
  ["parquet", "Parquet"],
] as const;
const ROUTE = "v1/export";

function Snippet({ name, text }: { name: string; text: string }): JSX.Element {
  const field = useRef<HTMLTextAreaElement>(null);
  const outcome = useSignal({ text: "", message: "" });
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      outcome.value = { text, message: "Copied" };
    } catch {
      // Browsers offer the clipboard only over HTTPS and on localhost.
      field.current?.select();
      outcome.value = { text, message: "Selected: press Ctrl+C or ⌘C" };
    }
  };
  return (
    <div class="snippet">
      <button type="button" class="button" onClick={copy}>
        Copy as {name}
      </button>
      <span role="status">{outcome.value.text === text && outcome.value.message}</span>
      <textarea
        ref={field}
        aria-label={name}
        readOnly
        wrap="off"
        rows={text.split("\n").length}
        value={text}
      />
    </div>
  );
}

export function Export({ onClose }: { onClose(): void }): JSX.Element {
  const format = useSignal<(typeof FORMATS)[number][0]>("csv");
  const pseudonymise = useSignal(false);
  const idsOnly = useSignal(false);
  const parameters = {
    ...selection.value,
    format: format.value,
    pseudonymise: pseudonymise.value,
    ids_only: idsOnly.value,
  };
  const file = `posts.${format.value}`;
  const count = matches.answer.value?.count;
  return (
    <Dialog title={`Export ${count === undefined ? "the selection" : formatPosts(count)}`} onClose={onClose}>
      <div class="export">
        <Segments
          label="Format"
          value={format.value}
          options={FORMATS}
          onChange={(value) => (format.value = value)}
        />
        <a class="button primary" href={routeWithKey(ROUTE, parameters)} download={file}>
          <Icon name="download" /> Download
        </a>
      </div>
      <div class="export-options">
        <Checkbox
          label="Pseudonymise"
          checked={pseudonymise.value}
          onChange={(on) => (pseudonymise.value = on)}
        />
        <Checkbox label="Ids only" checked={idsOnly.value} onChange={(on) => (idsOnly.value = on)} />
      </div>
      <Snippet name="SQL" text={asSql(selection.value)} />
      <Snippet
        name="curl"
        text={asCurl(new URL(ROUTE, location.href).href, parameters, file, apiKey.value !== "")}
      />
    </Dialog>
  );
}
