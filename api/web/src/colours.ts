// The colours of what is drawn on a canvas. Those of the page itself are in styles/base.css.
//
// Volume runs steadily in lightness, and sentiment from orange to blue, so both read the same
// with any kind of colour blindness.

import { computed } from "@preact/signals";
import { theme } from "./state/view";

const PALETTES = {
  light: {
    water: "#dde5ec",
    land: "#fbfaf8",
    border: "#b9bcc6",
    state: "#dcdde2",
    country: "#4d5164",
    city: "#33364a",
    ink: "#1b1c28",
    axis: "#63677a",
    grid: "#ececf1",
    neutral: "#b4b7c4",
    volume: ["#fcc47c", "#f5845a", "#d6456c", "#902a81", "#3b0f70"],
    sentiment: ["#b84d00", "#ee9d4d", "#c6c6c6", "#63a5d6", "#175fa8"],
  },
  dark: {
    water: "#0c0e16",
    land: "#202433",
    border: "#50566e",
    state: "#353a4e",
    country: "#b7bbcf",
    city: "#d5d8e6",
    ink: "#ffffff",
    axis: "#9a9fb5",
    grid: "#242736",
    neutral: "#596078",
    volume: ["#5b2e91", "#a5358a", "#e8566a", "#fea06e", "#fcf6b8"],
    sentiment: ["#ffa040", "#c07f46", "#70737e", "#4f8fc4", "#6cc0ff"],
  },
};

export type Palette = (typeof PALETTES)["light"];
export const palette = computed((): Palette => PALETTES[theme.value]);
