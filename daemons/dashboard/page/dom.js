// Building elements. A string only ever becomes a text node or an attribute's value, never markup.

function build(element, classes, attributes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (attributes?.constructor !== Object) [attributes, children] = [{}, [attributes, ...children]];
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "tone") element.dataset.tone = value.toLowerCase();
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** html("a.button.wide", {href}, "text", child, [more]); the attributes may be left out. */
export function html(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawn = new WeakMap();

/** Redraws only when the data has changed, so that a reader keeps their selection and focus. */
export function update(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(element) !== key) fill(element, draw(data));
  drawn.set(element, key);
}

export const card = (title, extra, ...body) =>
  html("section.card", html("div.bar", html("h2", title), extra), body);
export const pill = (text, tone = text) => html("span.pill", { tone }, text);
export const key = (text, tone = text) => html("span.key", { tone }, text);
export const empty = (title, advice, command) =>
  html("div.empty", html("b", title), advice && html("p", advice), command && html("code", command));
export const link = (view, argument) => `#/${view}/${encodeURIComponent(argument)}`;

/** A menu of [value, label] pairs that goes to this view of the one chosen. */
export const chooser = (view, label, choices, chosen) =>
  html(
    "select",
    { "aria-label": label, onchange: (event) => (location.hash = link(view, event.target.value)) },
    choices.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );

/** Columns are [heading, width]. A heading that ends in # is over numbers. */
export function table(columns, rows) {
  const kind = (index) => (columns[index][0].endsWith("#") ? ".number" : "");
  const head = columns.map(([name, width], index) =>
    html(`th${kind(index)}`, { style: { width } }, name.replace("#", "")),
  );
  const body = rows.map((cells) => html("tr", cells.map((cell, index) => html(`td${kind(index)}`, [cell]))));
  return html("table", html("thead", html("tr", head)), html("tbody", body));
}
