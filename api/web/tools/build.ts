// Builds the page into dist/, which the server embeds.

import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { buildSync } from "esbuild";
import { DATA_PACKAGES, writeBaseMap } from "./base-map";

// Renamed at the end, so that a failed build leaves no half of a page.
const DRAFT = ".cache/dist";
const ASSETS = `${DRAFT}/assets`;

function licence(name: string): string {
  const folder = `node_modules/${name}`;
  const { version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => /^licen[cs]e/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, "utf8"));
  return [`== ${name} ${version} (${license}) ==\n`, ...texts].join("\n");
}

rmSync(DRAFT, { recursive: true, force: true });
mkdirSync(ASSETS, { recursive: true });

const { metafile } = buildSync({
  entryPoints: {
    page: "src/main.tsx",
    style: "src/styles/index.css",
    "map-worker": "maplibre-gl/dist/maplibre-gl-worker.mjs",
  },
  outdir: ASSETS,
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
});
copyFileSync("src/index.html", `${DRAFT}/index.html`);
copyFileSync("src/icon.svg", `${ASSETS}/icon.svg`);
writeBaseMap(`${ASSETS}/base`);

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
writeFileSync(
  `${ASSETS}/licences.txt`,
  [...new Set([...bundled, ...DATA_PACKAGES])].sort().map(licence).join("\n"),
);

rmSync("dist", { recursive: true, force: true });
renameSync(DRAFT, "dist");
