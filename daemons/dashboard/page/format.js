// Numbers, times and names, for people.

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
export const memory = (mib) => (mib < 1024 ? `${+mib.toFixed(1)} MiB` : `${+(mib / 1024).toFixed(1)} GiB`);
export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
/** Siblings' names often differ only at their ends. */
export const shortenMiddle = (text, most) =>
  text.length > most ? `${text.slice(0, Math.floor(most / 2) - 1)}…${text.slice(-Math.ceil(most / 2))}` : text;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
export const userName = (name) => name.replace(/@[^@]*$/, "");

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${+seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const [large, big, small, little] =
    whole < 3600 ? [60, "min", 1, "s"] : whole < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)} ${big}${rest ? ` ${rest} ${little}` : ""}`;
}

/** A round step that divides the range into at most this many parts. */
export function roundStep(range, parts) {
  const power = 10 ** Math.floor(Math.log10(range / parts));
  return power * [1, 2, 5, 10].find((factor) => range / (power * factor) <= parts);
}

export function timeStep(range, parts) {
  const steps = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];
  if (range / parts <= 10) return roundStep(range, parts);
  return steps.find((step) => range / step <= parts) ?? 86400 * Math.ceil(roundStep(range / 86400, parts));
}

export function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

const DAEMON_TONES = { negotiator: "violet", collector: "violet", schedd: "blue", shadow: "blue", startd: "green", starter: "green", job: "amber" };
export const daemonTone = (kind) => (Object.hasOwn(DAEMON_TONES, kind) ? DAEMON_TONES[kind] : "grey");

const USER_TONES = ["blue", "teal", "pink", "amber", "violet", "green"];
const users = new Map();

/** Each user keeps one colour in every view. */
export function userTone(name) {
  name = userName(name);
  if (!users.has(name)) users.set(name, USER_TONES[users.size % USER_TONES.length]);
  return users.get(name);
}
