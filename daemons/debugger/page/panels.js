// The messages on their way, the chosen step and its code, the faults so far, and the breakpoints.

import { button, card, fields, html, menu, pill, prose } from "./dashboard/dom.js";
import { count, duration, plural } from "./dashboard/format.js";

const DELAYS = [1, 10, 60, 600].map((seconds) => [String(seconds), `by ${duration(seconds)}`]);
const BREAKS = [["message", "Message"], ["change", "Change in"], ["log", "Log words"]];
const EXAMPLES = { message: "ActivateClaim", change: "schedd", log: "lease" };
const draft = { delay: "10", on: "message", text: "" };

/** A claim's id is long, and its start tells two shadows apart. */
const brief = (process) => process.replace(/(\.[0-9a-f]{4})[0-9a-f]+/, "$1");

const drawMessage = ({ type, purpose, sender, receiver, job, fields: values }, extra) => [
  html("div.bar", html("b.type", type), job && html("span.soft", `job ${job}`), extra),
  html("p.route", `${brief(sender)} → ${brief(receiver)}`),
  purpose && html("p.soft.purpose", prose(purpose)),
  Object.keys(values).length > 0 && html("details", html("summary", plural(Object.keys(values).length, "field")), html("div.attributes.scrolls", fields(values))),
];

export function drawPending({ pending, pending_left_out: leftOut, timers, time }, actions) {
  const items = pending.map((message) => {
    const act = (label, options) =>
      button(label, () => actions.send({ do: "OnMessage", action: label.toLowerCase(), id: message.id, seconds: +draft.delay }), { look: ".small", "aria-label": `${label} ${message.type}`, ...options });
    const when = message.is_blocked ? pill("blocked", "red") : pill(message.is_next ? "arrives next" : `in ${duration(Math.max(0.001, message.due - time))}`, message.is_next ? "amber" : "grey");
    return html(
      "li",
      drawMessage(message, html("span.push", when)),
      html("div.chips", act("Deliver", { can: !message.is_blocked }), act("Lose"), act("Delay"), menu("How long to delay", DELAYS, draft.delay, (seconds) => (draft.delay = seconds))),
    );
  });
  const waits = timers.map(([due, process, waiter]) => html("div.field", html("b", `in ${duration(Math.max(0, due - time))} `), `${brief(process)} ${waiter}`));
  return html(
    "div.pending",
    card(
      "On its way",
      leftOut > 0 && html("span.soft.push", `${count(leftOut)} more at a finer detail`),
      items.length ? html("ul", items) : html("p.soft.padded", "No message just now. Step goes on to the next."),
      html("details.timers", html("summary", "The next timers"), html("div.attributes", waits)),
    ),
  );
}

export function drawStep({ number, time, process, message, handler, sent, log, faults }, now, actions) {
  const list = (title, lines) => lines.length > 0 && html("div.effects", html("span.soft", title), html("div", lines.map((line) => html("p", brief(line)))));
  const before = button("Go before it", () => actions.goTo(number - 1), { look: ".small.push" });
  return html(
    "div.chosen",
    card(
      [`Step ${count(number)}`, html("span.soft", ` at ${time.toFixed(4)} s`)],
      before,
      html(
        "div.padded",
        message ? drawMessage(message) : html("p", html("b.type", "A timer"), ` in ${brief(process) || "the simulation"}`),
        list("After", faults),
        handler && html("div.effects", html("span.soft", "Code"), button(handler, () => actions.readSource(number), { look: ".code" })),
        list("Sent", sent),
        list("Logged", log),
      ),
    ),
  );
}

export const drawLandmarks = ({ landmarks }, actions) =>
  landmarks.length > 0 &&
  html(
    "div.landmarks",
    card(
      "Faults and broken invariants",
      null,
      html("div.padded", landmarks.map(([step, texts]) => html("div.effects", button(`Step ${step}`, () => actions.goTo(step), { look: ".small", title: "Go to just before it" }), html("div", texts.map((text) => html("p", brief(text))))))),
    ),
  );

export function drawBreakpoints({ breakpoints, choices }, actions) {
  const set = (all) => actions.send({ do: "SetBreakpoints", breakpoints: all });
  function add(event) {
    event.preventDefault();
    set([...breakpoints, { on: draft.on, text: draft.text.trim() || EXAMPLES[draft.on] }]);
    draft.text = "";
  }
  const words = ({ on, text }) => ({ message: `before ${text}`, change: `a ${text} changes`, log: `“${text}” is logged` })[on];
  const chips = breakpoints.map((point) => button(`${words(point)} ×`, () => set(breakpoints.filter((each) => each !== point)), { look: ".small.point", title: "Remove it" }));
  const form = html(
    "form",
    { onsubmit: add },
    menu("Kind of breakpoint", BREAKS, draft.on, (on) => (Object.assign(draft, { on, text: "" }), actions.draw())),
    html("input", { list: "choices", "aria-label": "Breakpoint", placeholder: EXAMPLES[draft.on], value: draft.text, oninput: ({ target }) => (draft.text = target.value) }),
    html("datalist", { id: "choices" }, choices[draft.on].map((value) => html("option", { value }))),
    html("button.small", "Add"),
  );
  return html("div.breakpoints", card("Breakpoints", html("span.soft.push", "Play and Run stop there"), html("div.padded", form, chips.length > 0 && html("div.chips", chips))));
}

function openAtLine(dialog) {
  queueMicrotask(() => {
    dialog?.showModal();
    dialog?.querySelector("mark")?.scrollIntoView({ block: "center" });
  });
}

export const drawSource = ({ function: name, file, line, lines }, actions) =>
  html(
    "dialog.card",
    { ref: openAtLine, onclose: actions.closeSource, "aria-label": name },
    html("div.bar", html("h2", name), html("code.soft.clip", `${file}:${line}`), button("Close", () => document.querySelector("dialog").close(), { look: ".push" })),
    html("pre.scrolls", { tabindex: 0, autofocus: true }, lines.map((text, index) => html(index + 1 === line ? "mark" : "span", `${text}\n`))),
  );
