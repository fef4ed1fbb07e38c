// Keeps the MapLibre map and the view in step.

import { batch, computed, signal } from "@preact/signals";
import {
  type FitBoundsOptions,
  type LngLatBoundsLike,
  Map as MapLibre,
  Marker,
  NavigationControl,
  type Point,
  setWorkerUrl,
} from "maplibre-gl";
import type { Box, Post } from "../api";
import { palette } from "../colours";
import { justArrived } from "../state/live";
import { viewport } from "../state/selection";
import type { Camera } from "../state/url";
import { adjust, navigate, view } from "../state/view";
import type { AreaProperties } from "./areas";
import { baseStyle } from "./base-style";
import { roundAt } from "./grid";
import { AREAS, addOverlay } from "./overlay";

const ASSETS = new URL("assets/", location.href).href;
const WORLD: Box = [-170, -55, 180, 72];
/** How far beside a cell a click or a finger still picks it. */
const REACH_PIXELS = 8;

export const hovered = signal<{ x: number; y: number; area: AreaProperties } | null>(null);
export const mapProblem = signal("");

let shown: MapLibre | undefined;

function bounds([west, south, east, north]: Box): LngLatBoundsLike {
  const onMap = (lat: number): number => Math.max(-85, Math.min(85, lat));
  return [west, onMap(south), east < west ? east + 360 : east, onMap(north)];
}

/** Leaves a tenth free on each side: the busy area's box cuts through its outermost cities. */
function fit({ clientWidth, clientHeight }: HTMLElement): FitBoundsOptions {
  const [x, y] = [clientWidth / 10, clientHeight / 10];
  return { padding: { left: x, right: x, top: y, bottom: y }, maxZoom: 11, speed: 3 };
}

export function showBox(box: Box): void {
  shown?.fitBounds(bounds(box), fit(shown.getContainer()));
  // On a phone the map is above the list.
  shown?.getContainer().scrollIntoView({ block: "nearest" });
}

function cameraOf(map: MapLibre): Camera {
  const { lng, lat } = map.getCenter().wrap();
  const zoom = Number(map.getZoom().toFixed(2));
  return { lat: roundAt(zoom, lat), lon: roundAt(zoom, lng), zoom };
}

function followCamera(map: MapLibre): void {
  const camera = computed(() => view.value.at);
  let reported: Camera | null = null;
  const report = (record: (at: Camera) => void): void =>
    batch(() => {
      reported = cameraOf(map);
      record(reported);
      viewport.value = { box: map.getBounds().toArray().flat() as Box, zoom: reported.zoom };
    });
  // Neither Back nor a resized window is a step of its own.
  let isUsers = true;
  map.on("resize", () => {
    isUsers = false;
  });
  map.on("moveend", () => {
    report((at) => (isUsers ? navigate({ at }, "pan") : adjust({ at })));
    isUsers = true;
  });
  if (!camera.peek()) adjust({ at: cameraOf(map) });
  camera.subscribe((at) => {
    if (!at || JSON.stringify(at) === JSON.stringify(reported)) return;
    isUsers = false;
    map.jumpTo({ center: [at.lon, at.lat], zoom: at.zoom });
  });
}

function areaAt(map: MapLibre, point: Point): AreaProperties | undefined {
  if (!map.getLayer(AREAS)) return undefined;
  const within = (reach: number) =>
    map.queryRenderedFeatures(
      [
        [point.x - reach, point.y - reach],
        [point.x + reach, point.y + reach],
      ],
      { layers: [AREAS] },
    )[0];
  return (within(0) ?? within(REACH_PIXELS))?.properties as AreaProperties | undefined;
}

function choose(area: AreaProperties | undefined): void {
  const { level, x = 0, y = 0, region = "" } = area ?? {};
  navigate({ cell: level === undefined ? null : { level, x, y }, region });
}

function followPointer(map: MapLibre): void {
  const canvas = map.getCanvas();
  const hover = (point?: Point): void => {
    const area = point && areaAt(map, point);
    hovered.value = area ? { x: point.x, y: point.y, area } : null;
    canvas.style.cursor = area ? "pointer" : "";
  };
  map.on("mousemove", ({ point }) => hover(map.isMoving() ? undefined : point));
  map.on("mouseout", () => hover());
  map.on("movestart", () => hover());
  map.on("click", ({ point }) => choose(areaAt(map, point)));
  canvas.setAttribute(
    "aria-label",
    "Map. Arrow keys pan, plus and minus zoom, Enter chooses the area in the middle.",
  );
  canvas.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") choose(areaAt(map, map.project(map.getCenter())));
    if (key === "Escape") choose(undefined);
  });
}

function followStyle(map: MapLibre, customStyle: string | null): void {
  let removeOverlay: (() => void) | undefined;
  const useStyle = (): void => {
    removeOverlay?.();
    removeOverlay = undefined;
    map.setStyle(customStyle ?? baseStyle(palette.peek(), ASSETS), { diff: false });
  };
  map.on("style.load", () => {
    removeOverlay = addOverlay(map);
  });
  map.on("error", ({ error }) => {
    console.warn(error);
    if (!customStyle) return;
    mapProblem.value = `Part of the map style did not load (${error.message}). Check --map-style, and name each further host that it uses with --map-origin.`;
    if (removeOverlay) return;
    customStyle = null;
    useStyle();
  });
  palette.subscribe(useStyle);
}

function pulse(map: MapLibre, { lon, lat }: Post): void {
  if (lon === null || lat === null || document.hidden) return;
  const element = document.createElement("div");
  element.className = "pulse";
  const marker = new Marker({ element }).setLngLat([lon, lat]).addTo(map);
  element.addEventListener("animationend", () => marker.remove());
}

export function startMap(container: HTMLElement, focus: Box | null, customStyle: string | null): void {
  setWorkerUrl(`${ASSETS}map-worker.js`);
  try {
    shown = new MapLibre({
      container,
      bounds: bounds(focus ?? WORLD),
      fitBoundsOptions: fit(container),
      maxZoom: 18,
      // North stays up, so that what is in sight is a box.
      dragRotate: false,
      touchPitch: false,
      maxPitch: 0,
      attributionControl: { compact: false },
    });
  } catch {
    mapProblem.value =
      "The map needs WebGL 2, which this browser does not offer. The rest of the page works without it.";
    viewport.value = null;
    return;
  }
  const map = shown;
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  map.addControl(new NavigationControl({ showCompass: false }));
  followStyle(map, customStyle);
  followCamera(map);
  followPointer(map);
  justArrived.subscribe((posts) => {
    for (const post of posts) pulse(map, post);
  });
}
