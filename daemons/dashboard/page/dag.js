// A DAG's graph, from left to right, coloured by state, and why each failed node failed.

import { card, empty, html, link, menu, pageWidth, pill, proportions, prose, svg, table } from "./dom.js";
import { count, sentence, shortenMiddle } from "./format.js";
import { statusPill } from "./queue.js";

const [LEAST_WIDTH, HEIGHT, ROW, MARGIN, LETTER, LONGEST_NAME] = [124, 44, 56, 24, 7.7, 36];
const MOST_PAIRS = 16;
const STATES = ["done", "running", "script", "idle", "ready", "waiting", "held", "failed", "removed", "futile", "not run", "unknown"];
const COLUMNS = [["Node", "24%"], ["State", "110px"], ["What failed", "28%"], ["Why"]];

export default function dag(page) {
  let [dags, now] = [null, null];
  const id = () => page.argument || dags?.[0]?.[0];

  async function load(ask) {
    dags = await ask("dags");
    if (now?.job.id !== id()) now = null;
    if (id()) now = await ask("dag", { id: id() });
  }

  function draw() {
    if (!dags) return null;
    const chosen = now?.columns.flat().find(({ nodes }) => nodes[0].name === page.query.get("node"));
    const choices = !id() || dags.some(([each]) => each === id()) ? dags : [...dags, [id(), `Job ${id()}`]];
    return [
      html(
        "div.bar",
        html("h1", "DAGs"),
        id() && menu("DAG", choices, id(), (each) => (location.hash = link("dag", each))),
        now && statusPill(now.job),
        now &&
          html(
            "div.chips.push",
            html("a.button", { href: link("report", now.job.report) }, "Report"),
            html("a.button", { href: link("timeline", now.job.batch) }, "Timeline"),
            html("a.button", { href: link("job", now.job.id) }, "DAGMan's own job"),
          ),
      ),
      !id() && html("section.card", empty("No DAG has run here", "Submit one, and watch its nodes change colour.", "mc_submit_dag work.dag")),
      now && card("Nodes", null, html("div.padded", drawProgress(now))),
      now && html("section.card.graph.scrolls", drawGraph(now)),
      chosen && html("div.chosen", { key: chosen.nodes[0].name, ref: reveal }, drawNodes("The box that you chose", chosen.nodes, chosen.size)),
      now?.failures.length > 0 && html("div.failures", drawNodes("Failed nodes", now.failures, now.counts.failed)),
    ];
  }

  return { title: () => (now ? `DAG ${now.job.name}` : "DAGs"), interval: 700, load, draw };
}

const reveal = (element) => void requestAnimationFrame(() => element?.scrollIntoView({ block: "nearest" }));

const drawProgress = ({ counts, is_cut, later_run }) => [
  proportions(
    STATES.filter((state) => counts[state]).map((state) => [state, counts[state], count(counts[state])]),
    is_cut && html("span.push", "Only the first generations are drawn."),
  ),
  later_run && html("p.soft.later", "This DAG has been run again since, as ", html("a", { href: link("dag", later_run) }, `job ${later_run}`), "."),
];

function drawNodes(title, nodes, total) {
  const toJob = (job, words) => html("a", { href: link("job", job) }, words);
  const whatFailed = ({ step, file, job }) =>
    step && step !== "job"
      ? [step === "submit" ? "Submitting " : `The ${step} script `, html("code", file), step === "POST" && job && [", after ", toJob(job, `job\u00a0${job}`)]]
      : job && toJob(job, `Job ${job}`);
  const rows = nodes.map((node) => [node.name, html("b", node.name), pill(node.state), whatFailed(node), node.detail && prose(sentence(node.detail))]);
  const columns = nodes[0].state === "failed" ? COLUMNS : [COLUMNS[0], COLUMNS[1], ["Job", "28%"], ["Remark"]];
  return card(title, total > nodes.length && html("span.soft.push", `the first ${nodes.length} of ${count(total)}`), table(columns, rows, ".wraps.folds"));
}

const labelOf = ({ nodes, size }) => (size > 1 ? `${count(size)} nodes ${nodes[0].state}` : shortenMiddle(nodes[0].name, LONGEST_NAME));

function captionOf({ nodes: [node], size }) {
  if (size > 1) return `${shortenMiddle(node.name, LONGEST_NAME - 8)} and ${count(size - 1)} more`;
  if (node.step && node.step !== "job") return `failed · ${node.step === "submit" ? "submission" : `${node.step} script`}`;
  return node.job ? `${node.state} · ${node.job}` : node.state;
}

function drawGraph({ job, columns, links }) {
  const widths = columns.map((column) => Math.max(LEAST_WIDTH, ...column.map((box) => 40 + Math.max(LETTER * labelOf(box).length, 6.2 * captionOf(box).length))));
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const gap = Math.max(44, Math.min(130, (pageWidth() - 2 * MARGIN - sum(widths)) / Math.max(1, columns.length - 1)));
  const lefts = widths.map((_, column) => MARGIN + sum(widths.slice(0, column)) + gap * column);
  const tallest = Math.max(2, ...columns.map((column) => column.length));
  const [width, height] = [Math.floor(sum(widths) + gap * (columns.length - 1)) + 2 * MARGIN, ROW * tallest + 2 * MARGIN];
  const at = ([column, row]) => [lefts[column], height / 2 + ROW * (row - (columns[column].length - 1) / 2), widths[column]];
  const curve = ([x, y], [toX, toY]) => svg("path.link", { d: `M${x} ${y} C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}` });
  const wires = links.map(([parents, children]) => {
    const tails = parents.map(at).map(([x, y, across]) => [x + across, y]);
    const heads = children.map(at).map(([x, y]) => [x - 6, y]);
    const tips = heads.map(([x, y]) => svg("path.tip", { d: `M${x + 6} ${y} l-7 -4 v8 z` }));
    if (tails.length * heads.length <= Math.max(MOST_PAIRS, tails.length + heads.length)) {
      return [tails.map((tail) => heads.map((head) => curve(tail, head))), tips];
    }
    // Many parents of many children meet in a point.
    const knot = [Math.min(...heads.map(([x]) => x)) - gap / 2, sum(heads.map(([, y]) => y)) / heads.length];
    return [tails.map((tail) => curve(tail, knot)), heads.map((head) => curve(knot, head)), tips];
  });
  const boxes = columns.map((column, across) => column.map((box, down) => drawBox(job.id, box, ...at([across, down]))));
  return svg("svg", { width, height, role: "group", "aria-label": "The DAG's graph" }, wires, boxes);
}

/** A box leads to a job only if that job is the whole story. */
function drawBox(id, box, x, y, width) {
  const [{ name, state, job, step, detail }] = box.nodes;
  const isJobs = box.size === 1 && job && (!step || step === "job");
  return svg(
    "a.box",
    { tone: state, href: isJobs ? link("job", job) : link("dag", id, { node: name }), transform: `translate(${x} ${y})` },
    svg("title", box.size > 1 ? labelOf(box) : `${name}: ${state}${detail && `\n${detail}`}`),
    svg("rect", { y: -HEIGHT / 2, width, height: HEIGHT, rx: 9 }),
    svg("circle.solid", { cx: 15, cy: 0, r: 4 }),
    svg("text.name", { x: 27, y: -2 }, labelOf(box)),
    svg("text.soft", { x: 27, y: 13 }, captionOf(box)),
  );
}
