// A sequence diagram, of one job's trace or of the debugger's steps.

import { html } from "./dom.js";
import { daemonTone } from "./format.js";

const [LANE_WIDTH, CLOCK_WIDTH] = [26, 72];

/** A lane is `kind` or `host/kind`. A step with no receiver is a note; with no sender, it is on every lane. */
export function sequence(lanes, steps, { began = 0, canOpen, open, isChosen = () => false, before }) {
  const place = (lane) => (100 * (lanes.indexOf(lane) + 0.5)) / lanes.length;
  const heads = lanes.map((lane) => {
    const [kind, host] = lane.split("/").reverse();
    return html("div", { key: lane }, html("div.lane", { tone: daemonTone(kind), title: lane }, html("b.clip", kind), host && html("span.clip", host)));
  });
  const rows = steps.map((step) =>
    html(
      `${canOpen(step) ? "button" : "div"}.step`,
      { tone: step.kind, title: wordsOf(step), "aria-current": isChosen(step) || null, onclick: () => canOpen(step) && open(step) },
      html("span.time.soft", `${(step.time - began).toFixed(3)} s`),
      html("span.lines", step.receiver && step.receiver !== step.sender ? arrow(step, place(step.sender), place(step.receiver)) : note(step, place(step.sender))),
    ),
  );
  const style = { minWidth: `${CLOCK_WIDTH + LANE_WIDTH * lanes.length}px`, "--lanes": String(lanes.length) };
  return html("div.sequence.scrolls", html("div", { style }, html("div.lanes", heads), before, rows));
}

function wordsOf({ kind, sender, name, detail }) {
  const subject = ["death", "exit"].includes(kind) ? `the ${sender} ` : "";
  return `${subject}${name}${detail && `: ${detail}`}`;
}

/** Centred at `x` percent, as far as the diagram's edges allow: both spacers give way equally. */
const around = (x, content) => html("span.around", spacer(x), content, spacer(100 - x));
const spacer = (width) => html("i", { style: { flex: `0 ${100 / width} ${width}%` } });

const arrow = (step, from, to) => [
  html(`span.shaft${to < from ? ".leftward" : ""}`, { style: { left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` } }),
  around((from + to) / 2, html("span.words.clip", wordsOf(step))),
];

const note = (step, x) => (step.sender ? around(x, html("span.tag.clip", wordsOf(step))) : html("span.tag.across.clip", wordsOf(step)));
