// One job's steps as a sequence diagram.

import { svg } from "./dom.js";
import { shorten } from "./format.js";
import { toneOf } from "./picture.js";

const [WIDTH, LEFT, RIGHT, ROW, LETTER] = [860, 125, 70, 27, 6.1];

export function sequence(lanes, steps, choose) {
  const pitch = (WIDTH - LEFT - RIGHT) / Math.max(1, lanes.length - 1);
  const xOf = (lane) => LEFT + pitch * lanes.indexOf(lane);
  const [width, height] = [Math.min(92, pitch - 6), ROW * steps.length + 16];
  const heads = lanes.map((lane) =>
    svg(
      "g",
      { tone: toneOf(lane) },
      svg("rect", { x: xOf(lane) - width / 2, y: 6, width, height: 26, rx: 7 }),
      svg("text.middle", { x: xOf(lane), y: 23 }, shorten(lane, Math.floor(width / 7))),
    ),
  );
  const lifelines = lanes.map((lane) => svg("line.grid", { x1: xOf(lane), x2: xOf(lane), y2: height }));
  const rows = steps.map((step, index) =>
    svg(
      `g.step${step.fields ? ".opens" : ""}`,
      {
        tone: step.kind,
        transform: `translate(0 ${ROW * index + 4})`,
        tabindex: step.fields && 0,
        onclick: () => step.fields && choose(step),
        onkeydown: (event) => event.key === "Enter" && choose(step),
      },
      svg("title", wordsOf(step)),
      svg("rect.row", { width: WIDTH, height: ROW }),
      svg("text.soft.end", { x: 66, y: 19 }, `${(step.time - steps[0].time).toFixed(3)} s`),
      step.receiver ? arrow(step, xOf(step.sender), xOf(step.receiver)) : tag(step, xOf(step.sender)),
    ),
  );
  return [
    svg("svg.lanes", { viewBox: `0 0 ${WIDTH} 38` }, heads),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${height}` }, lifelines, rows),
  ];
}

function wordsOf({ kind, sender, name, detail }) {
  const subject = ["death", "exit"].includes(kind) ? `the ${sender} ` : "";
  return `${subject}${name}${detail && `: ${detail}`}`;
}

function arrow(step, from, to) {
  const back = Math.sign(from - to) * 7;
  return [
    svg("line.shaft", { x1: from, x2: to + back, y1: 20, y2: 20 }),
    svg("path.solid", { d: `M${to} 20 l${back} -3.500 v7 z` }),
    svg("text.middle.words", { x: (from + to) / 2, y: 14 }, shorten(wordsOf(step), 36)),
  ];
}

function tag(step, x) {
  const words = shorten(wordsOf(step), 48);
  const width = 18 + LETTER * words.length;
  const middle = Math.min(Math.max(x, 74 + width / 2), WIDTH - 6 - width / 2);
  return [
    svg("rect.tag", { x: middle - width / 2, y: 5, width, height: 20, rx: 10 }),
    svg("text.middle.tagged", { x: middle, y: 19 }, words),
  ];
}
