// Fair share: who has had the cores, and what that has done to their priority.

import { card, empty, fill, html, key, svg, table, update } from "./dom.js";
import { clock, count, multiples, roundStep, timeStep, userName, userTone } from "./format.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [600, 290, 54, 578, 14, 258];
const COLUMNS = [["User"], ["Cores in use#"], ["Idle jobs#"], ["Priority#"], ["Real priority#"], ["Factor#"], ["Core hours#"]];

export default function shares(page, _, every) {
  const body = html("div.stack");
  const caption = html("span.soft", "Using cores makes a user's priority worse, and whoever has the best is served first.");
  fill(page, html("div.bar", html("h1", "Fair share"), caption), body);
  every(1000, async (ask) => {
    const { users, samples } = await ask("shares");
    const names = Object.keys(users);
    update(body, names.length && samples, () =>
      names.length
        ? [
            html(
              "div.halves",
              card("Cores in use", html("span.soft.push", "since the dashboard started"), usage(names, samples)),
              card("Priority", html("span.soft.push", "lower is better"), priorities(names, samples)),
            ),
            html("section.card", table(COLUMNS, Object.entries(users).map(cells))),
          ]
        : html("section.card", empty("Nobody has used the pool yet", "Submit under two names to see them share it.", "mc_submit job.sub accounting_group_user=ada")),
    );
  });
}

const cells = ([name, user]) => [
  key(userName(name), userTone(name)),
  ...[user.cores, user.idle, Math.round(user.priority), user.real_priority, user.factor, user.core_hours].map(count),
];

function usage(names, samples) {
  const stacked = samples.map(({ users }) => {
    let sum = 0;
    return [0, ...names.map((name) => (sum += users[name]?.[0] ?? 0))];
  });
  return chart(samples, Math.max(4, ...stacked.map((levels) => levels.at(-1))), (xOf, yOf) => {
    const edge = (level) =>
      samples.flatMap(({ time }, at) => [time, samples[at + 1]?.time ?? time].map((each) => `${xOf(each)},${yOf(stacked[at][level])}`));
    return names.map((name, level) =>
      svg("polygon.area", { tone: userTone(name), points: [...edge(level + 1), ...edge(level).reverse()].join(" ") }, svg("title", name)),
    );
  });
}

function priorities(names, samples) {
  const worst = Math.max(1, ...samples.map(({ users }) => Math.max(0, ...Object.values(users).map(([, priority]) => priority))));
  return chart(samples, worst, (xOf, yOf) =>
    names.map((name) => {
      const points = samples.filter(({ users }) => users[name]).map(({ time, users }) => `${xOf(time)},${yOf(users[name][1])}`);
      return svg("polyline.curve", { tone: userTone(name), points: points.join(" ") }, svg("title", name));
    }),
  );
}

function chart(samples, most, draw) {
  const ended = samples.at(-1).time;
  const began = Math.min(samples[0].time, ended - 10);
  const step = roundStep(most, 4);
  const top = step * Math.ceil(most / step);
  const xOf = (time) => (LEFT + ((RIGHT - LEFT) * (time - began)) / (ended - began)).toFixed(1);
  const yOf = (value) => (BOTTOM - ((BOTTOM - TOP) * value) / top).toFixed(1);
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}` },
    multiples(step, 0, top).map((value) => [
      svg("line.grid", { x1: LEFT, x2: RIGHT, y1: yOf(value), y2: yOf(value) }),
      svg("text.soft.end", { x: LEFT - 8, y: yOf(value), dy: 4 }, value.toLocaleString("en", { notation: "compact" })),
    ]),
    multiples(timeStep(ended - began, 6), began, ended).map((time) => svg("text.soft.middle", { x: xOf(time), y: BOTTOM + 19 }, clock(time))),
    draw(xOf, yOf),
  );
}
