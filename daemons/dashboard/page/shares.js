// Fair share: who has had the cores, and what that has done to their priority.

import { card, empty, html, pageWidth, svg, swatch, table } from "./dom.js";
import { clock, count, multiples, roundStep, timeStep, userName, userTone } from "./format.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [270, 60, 14, 240];
const COLUMNS = [["User"], ["Cores in use#"], ["Idle jobs#"], ["Priority#"], ["Real priority#"], ["Factor#"], ["Core hours#"]];

export default function shares() {
  let now = null;
  const draw = () => [
    html("div.bar", html("h1", "Fair share"), html("span.soft", "Using cores makes a user's priority worse, and whoever has the best is served first.")),
    now && drawUsers(now),
  ];
  return { title: () => "Fair share", interval: 1000, load: async (ask) => (now = await ask("shares")), draw };
}

function drawUsers({ users, samples }) {
  const names = Object.keys(users);
  if (!names.length) {
    return html("section.card", empty("Nobody has used the pool yet", "Submit under two names to see them share it.", "mc_submit job.sub accounting_group_user=ada"));
  }
  return [
    html(
      "div.halves",
      card("Cores in use", html("span.soft.push", "since the dashboard started"), usage(names, samples)),
      card("Priority", html("span.soft.push", "lower is better"), priorities(names, samples)),
    ),
    html("section.card", table(COLUMNS, Object.entries(users).map(cells), ".folds")),
  ];
}

const decimals = (number, digits) => number.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

const cells = ([name, user]) => [
  name,
  swatch(userName(name), userTone(name)),
  ...[count(user.cores), count(user.idle), decimals(user.priority, 2), decimals(user.real_priority, 4), count(user.factor), count(user.core_hours)],
];

function usage(names, samples) {
  const stacked = samples.map(({ users }) => {
    let sum = 0;
    return [0, ...names.map((name) => (sum += users[name]?.[0] ?? 0))];
  });
  return chart(samples, 0, Math.max(4, ...stacked.map((levels) => levels.at(-1))), (xOf, yOf) => {
    const edge = (level) =>
      samples.flatMap(({ time }, at) => [time, samples[at + 1]?.time ?? time].map((each) => `${xOf(each)},${yOf(stacked[at][level])}`));
    return names.map((name, level) =>
      svg("polygon.area", { tone: userTone(name), points: [...edge(level + 1), ...edge(level).reverse()].join(" ") }, svg("title", name)),
    );
  });
}

/** The axis spans only the values, since a young pool's priorities differ by hundredths. */
function priorities(names, samples) {
  const values = samples.flatMap(({ users }) => names.filter((name) => users[name]).map((name) => users[name][1]));
  const [best, worst] = [Math.min, Math.max].map((pick) => values.reduce((one, other) => pick(one, other)));
  return chart(samples, best, Math.max(worst, best + 0.04), (xOf, yOf) =>
    names.map((name) => {
      const points = samples.filter(({ users }) => users[name]).map(({ time, users }) => `${xOf(time)},${yOf(users[name][1])}`);
      return svg("polyline.curve", { tone: userTone(name), points: points.join(" ") }, svg("title", name));
    }),
  );
}

function chart(samples, least, most, draw) {
  const width = innerWidth > 980 ? (pageWidth() - 16) / 2 : pageWidth();
  const right = width - 30;
  const ended = samples.at(-1).time;
  const began = Math.min(samples[0].time, ended - 10);
  const step = roundStep(most - least, 4);
  const [low, top] = [step * Math.floor(least / step), step * Math.ceil(most / step)];
  const label = (value) => (step < 1e4 ? decimals(value, Math.max(0, -Math.floor(Math.log10(step) + 1e-9))) : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 }));
  const xOf = (time) => (LEFT + ((right - LEFT) * (time - began)) / (ended - began)).toFixed(1);
  const yOf = (value) => (BOTTOM - ((BOTTOM - TOP) * (value - low)) / (top - low)).toFixed(1);
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${width} ${HEIGHT}` },
    multiples(step, low - step / 2, top + step / 2).map((value) => [
      svg("line.grid", { x1: LEFT, x2: right, y1: yOf(value), y2: yOf(value) }),
      svg("text.soft.end", { x: LEFT - 8, y: yOf(value), dy: 4 }, label(value)),
    ]),
    multiples(timeStep(ended - began, Math.floor(width / 100)), began, ended).map((time) => svg("text.soft.middle", { x: xOf(time), y: BOTTOM + 19 }, clock(time))),
    draw(xOf, yOf),
  );
}
