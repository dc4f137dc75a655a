// Describing elements, which Preact then changes in place. A string only ever becomes a text node
// or an attribute's value, never markup.

import { h } from "./vendor/preact-10.29.8.js";

export { render } from "./vendor/preact-10.29.8.js";

/** html("a.button.wide", {href}, "text", child, [more]); the attributes may be left out. */
export function html(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (attributes?.constructor !== Object) [attributes, children] = [{}, [attributes, ...children]];
  const { tone, ...rest } = attributes;
  return h(tag, { class: classes.join(" ") || undefined, "data-tone": tone?.toLowerCase(), ...rest }, children);
}

export const svg = html;

export const card = (title, extra, ...body) =>
  html("section.card", html("div.bar", html("h2", title), extra), body);
export const pill = (text, tone = text) => html("span.pill", { tone }, text);
export const swatch = (text, tone = text) => html("span.key", { tone }, text);
export const empty = (title, advice, command) =>
  html("div.empty", html("b", title), advice && html("p", prose(advice)), command && html("code", command));

/** What stands between two backticks is code. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", part) : part));

/** A button that keeps the keyboard's focus even while it can do nothing. */
export const button = (label, action, { can = true, look = "", ...rest } = {}) =>
  html(`button${look}`, { type: "button", "aria-disabled": !can, onclick: () => can && action(), ...rest }, label);

/** The choices are [value, label] pairs. */
export const menu = (label, choices, value, choose) =>
  html(
    "select",
    { "aria-label": label, value, onchange: (event) => choose(event.target.value) },
    choices.map(([each, text]) => html("option", { key: each, value: each }, text)),
  );

export function link(view, argument, query = {}) {
  const asked = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${view}/${encodeURIComponent(argument)}${asked && `?${asked}`}`;
}

/** Columns are [heading, width]; a heading that ends in # is over numbers. Rows are [key, ...cells]. */
export function table(columns, rows, look = "") {
  const kind = (index) => (columns[index][0].endsWith("#") ? ".number" : "");
  const names = columns.map(([name]) => name.replace("#", ""));
  const head = columns.map(([, width], index) => html(`th${kind(index)}`, { style: { width } }, names[index]));
  const body = rows.map(([key, ...cells]) =>
    html("tr", { key }, cells.map((cell, index) => html(`td${kind(index)}`, { "data-label": names[index] }, cell))),
  );
  return html(`table${look}`, html("thead", html("tr", head)), html("tbody", body));
}

/** One bar in parts, with its legend. The parts are [name, size, words, tone]. */
export const proportions = (parts, extra) => [
  html("div.spent", parts.map(([name, size, , tone = name]) => size > 0 && html("span", { tone, style: { flexGrow: String(1000 * size) } }))),
  html("div.legend", parts.map(([name, , words, tone = name]) => html("span.key", { tone }, name, html("b", words))), extra),
];

/** A message's fields, or any JSON value, a field to a line. */
export function fields(value) {
  const isPlain = (each) => each === null || typeof each !== "object" || "expr" in each || !Object.keys(each).length;
  const isShort = (each) => isPlain(each) || (Array.isArray(each) && each.flat().every(isPlain));
  return Object.entries(value).map(([name, each]) =>
    isShort(each)
      ? html("div.field", html("b", name), ` = ${each?.expr ?? JSON.stringify(each)}`)
      : html("div", html("b", `${name}:`), html("div.nested", fields(each))),
  );
}

export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Charts are drawn at the size at which they are shown, so that their text stays legible. */
export function pageWidth() {
  const main = document.querySelector("main");
  return main.clientWidth - 2 * parseFloat(getComputedStyle(main).paddingLeft) - 2;
}
