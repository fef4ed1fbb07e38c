const LOCALE = "en";
const whole = new Intl.NumberFormat(LOCALE);
const short = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 3 });
const signed = new Intl.NumberFormat(LOCALE, {
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
const languages = new Intl.DisplayNames(LOCALE, { type: "language" });

export const formatCount = (count: number): string => whole.format(count);
export const formatShort = (count: number): string => short.format(count);
export const formatScore = (score: number): string => signed.format(score).replace("-", "−");

export function formatPosts(count: number): string {
  return `${formatCount(count)} ${count === 1 ? "post" : "posts"}`;
}

export function formatDistance(metres: number): string {
  const [value, unit] = metres < 1000 ? [metres, "m"] : [metres / 1000, "km"];
  return `${formatCount(Number(value.toPrecision(2)))} ${unit}`;
}

export function formatPlace(lon: number, lat: number): string {
  return `${Math.abs(lat).toFixed(2)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(2)}°${lon < 0 ? "W" : "E"}`;
}

export function languageName(code: string): string {
  // Files bring anything as a language, and Intl throws on what is no tag.
  return (/^[a-z]{2,3}(-[a-z]{2})?$/i.test(code) && code !== "und" && languages.of(code)) || code;
}
