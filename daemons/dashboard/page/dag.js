// A DAG's graph, from left to right, coloured by state.

import { card, chooser, empty, fill, html, link, svg, update } from "./dom.js";
import { count, shorten } from "./format.js";
import { statusPill } from "./queue.js";

const [WIDTH, HEIGHT, ROW, MARGIN] = [132, 44, 56, 28];
const MOST_PAIRS = 16;
const STATES = ["done", "running", "script", "idle", "ready", "waiting", "held", "failed", "futile"];

export default function dag(page, wanted, every) {
  const [menu, about, progress] = [html("span"), html("div.bar.push"), html("div.padded")];
  const graph = html("section.card.graph.scrolls");
  const summary = card("Nodes", null, progress);
  fill(page, html("div.bar", html("h1", "DAGs"), menu, about), summary, graph);
  summary.hidden = graph.hidden = true;
  every(700, async (ask) => {
    const dags = await ask("dags");
    const id = wanted || dags[0]?.[0];
    update(menu, [dags, id], () => dags.length > 0 && chooser("dag", "DAG", dags, id));
    const now = id && (await ask("dag", { id }));
    [summary.hidden, graph.hidden] = [!now, false];
    if (!now) {
      return update(graph, null, () => empty("No DAG has run here", "Submit one, and watch its nodes change colour.", "mc_submit_dag work.dag"));
    }
    update(about, { ...now.job, age: 0 }, (job) => [
      statusPill(job),
      html("a.button", { href: link("timeline", job.batch) }, "Its timeline"),
      html("a.button", { href: link("job", job.id) }, "DAGMan's own job"),
    ]);
    update(progress, [now.counts, now.is_cut], drawProgress);
    update(graph, [now.columns, now.links], drawGraph);
  });
}

function drawProgress([counts, isCut]) {
  const states = STATES.filter((state) => counts[state]);
  return [
    html("div.spent", states.map((tone) => html("span", { tone, style: { flexGrow: counts[tone] } }))),
    html(
      "div.legend",
      states.map((tone) => html("span.key", { tone }, tone, html("b", count(counts[tone])))),
      isCut && html("span.push", "Only the first generations are drawn."),
    ),
  ];
}

function drawGraph([columns, links]) {
  const gap = Math.max(44, Math.min(130, (1170 - WIDTH * columns.length) / Math.max(1, columns.length - 1)));
  const tallest = Math.max(3, ...columns.map((column) => column.length));
  const [width, height] = [(WIDTH + gap) * columns.length - gap + 2 * MARGIN, ROW * tallest + 2 * MARGIN];
  const at = ([column, row]) => [MARGIN + (WIDTH + gap) * column, height / 2 + ROW * (row - (columns[column].length - 1) / 2)];
  const curve = ([x, y], [toX, toY]) => svg("path.link", { d: `M${x} ${y} C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}` });
  const wires = links.map(([parents, children]) => {
    const tails = parents.map(at).map(([x, y]) => [x + WIDTH, y]);
    const heads = children.map(at).map(([x, y]) => [x - 6, y]);
    const tips = heads.map(([x, y]) => svg("path.tip", { d: `M${x + 6} ${y} l-7 -4 v8 z` }));
    if (tails.length * heads.length <= Math.max(MOST_PAIRS, tails.length + heads.length)) {
      return [tails.map((tail) => heads.map((head) => curve(tail, head))), tips];
    }
    // Many parents of many children meet in a point.
    const knot = [Math.min(...heads.map(([x]) => x)) - gap / 2, heads.reduce((sum, [, y]) => sum + y, 0) / heads.length];
    return [tails.map((tail) => curve(tail, knot)), heads.map((head) => curve(knot, head)), tips];
  });
  const boxes = columns.map((column, across) => column.map((box, down) => drawBox(box, ...at([across, down]))));
  return svg("svg", { width, height, role: "img", "aria-label": "The DAG's graph" }, wires, boxes);
}

const drawBox = ({ label, state, job, detail }, x, y) =>
  svg(
    "a.box",
    { tone: state, href: job && link("job", job), transform: `translate(${x} ${y})` },
    svg("title", `${label}: ${state}${detail && `\n${detail}`}`),
    svg("rect", { y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx: 9 }),
    svg("circle.solid", { cx: 15, cy: 0, r: 4 }),
    svg("text.name", { x: 27, y: -2 }, shorten(label, 14)),
    svg("text.soft", { x: 27, y: 13 }, job ? `${state} · ${job}` : state),
  );
