// What became of a cluster, a batch or a DAG, as `minicondor report` tells it.

import { Batches } from "./batches.js";
import { card, empty, html, link, pageWidth, pill, proportions, prose, svg, table } from "./dom.js";
import { count, duration, memory, multiples, plural, roundStep, timeStep } from "./format.js";

const OUTCOMES = [["succeeded", "green"], ["failed", "red"], ["running", "blue"], ["waiting", "amber"], ["held", "violet"], ["not_run", "grey"]];
const [HEIGHT, LEFT, TOP, BOTTOM] = [210, 44, 40, 182];

export default function report(page) {
  const batches = new Batches(page, "report");

  function draw() {
    const now = batches.data;
    return [
      html("div.bar", html("h1", "Report"), batches.drawMenu(), now && html("a.button.push", { href: link("timeline", batches.chosen) }, "Timeline")),
      batches.choices && !batches.chosen && html("section.card", empty("No jobs to report on", "See here what failed in a batch, and why.", "mc_submit executable=/bin/false -queue 3")),
      now && drawReport(now.report, now.group_sizes),
    ];
  }

  return { title: () => (batches.label ? `Report on ${batches.label}` : "Report"), interval: 2000, load: (ask) => batches.load(ask), draw };
}

function drawReport(report, sizes) {
  const parts = OUTCOMES.filter(([name], index) => index < 2 || report[name]).map(([name, tone]) => [name.replace("_", " "), report[name], count(report[name]), tone]);
  return [
    html("div.outcomes", card(report.title, html("span.soft.push", plural(report.total, report.unit)), html("div.padded", proportions(parts)))),
    (report.seconds || report.memory_mb) &&
      html("div.halves", drawUsage("Time", report.seconds, duration, timeStep), drawUsage("Memory", report.memory_mb, memory, memoryStep)),
    report.groups.map((group, index) => drawGroup(group, sizes[index], report.unit)),
  ];
}

const memoryStep = (range, parts) => 2 ** Math.max(0, Math.ceil(Math.log2(range / parts)));

function drawGroup({ cause, jobs, reason, stderr_tail: tail, other_errors: others }, size, unit) {
  const hasNodes = jobs.some(({ node }) => node);
  const hasRows = jobs.some(({ row }) => Object.keys(row).length);
  const columns = [["Job", "110px"], hasNodes && ["Node"], hasRows && ["Its row"]].filter(Boolean);
  const toJob = (job) => (job ? html("a", { key: job, href: link("job", job) }, job) : "none");
  const values = (row) => html("code", Object.entries(row).map(([name, value]) => html("span.value", html("span.soft", `${name}=`), value)));
  const rows = jobs.map(({ job, node, row }) => [job ?? node, toJob(job), ...(hasNodes ? [node] : []), ...(hasRows ? [values(row)] : [])]);
  return html(
    "section.card.why.group",
    { key: cause, tone: "red" },
    html("div.bar", pill(plural(size, unit), "red"), html("h2", cause), size > jobs.length && html("span.soft.push", `the first ${jobs.length}`)),
    html(
      "div.padded",
      reason && html("p", prose(reason)),
      columns.length > 1 ? table(columns, rows) : html("p.ids", jobs.map(({ job }) => toJob(job))),
      tail.length > 0 && [html("p.soft.caption", `The end of job ${jobs[0].job}'s standard error`), html("pre.stderr", tail.join("\n"))],
      Object.entries(others).map(([job, line]) => [html("p.soft.caption", `Job ${job}'s ends otherwise`), html("pre.stderr", line)]),
    ),
  );
}

function drawUsage(title, usage, words, stepOf) {
  if (!usage) return card(title, null, empty("Nothing is measured yet"));
  const { median, most, asked, fits, histogram } = usage;
  const width = innerWidth > 980 ? (pageWidth() - 16) / 2 : pageWidth();
  const right = width - 30;
  const range = 1.04 * Math.max(most, asked ?? 0, fits ?? 0) || 1;
  const xOf = (value) => LEFT + ((right - LEFT) * value) / range;
  const step = Math.max(1, roundStep(Math.max(...histogram), 3));
  const top = step * Math.ceil(Math.max(...histogram) / step);
  const yOf = (jobs) => BOTTOM - ((BOTTOM - TOP) * jobs) / top;
  const bin = most / histogram.length;
  const mark = (name, value, tone, y) =>
    value > 0 &&
    svg(
      "g.mark",
      { tone },
      svg("line", { x1: xOf(value), x2: xOf(value), y1: y - 10, y2: BOTTOM }),
      svg(`text${value > range / 2 ? ".end" : ""}`, { x: xOf(value) + (value > range / 2 ? -6 : 6), y }, `${name} ${words(value)}`),
    );
  const chart = svg(
    "svg.chart.histogram",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `${title} used, against that asked for` },
    multiples(step, 0, top).map((jobs) => [
      svg("line.grid", { x1: LEFT, x2: right, y1: yOf(jobs), y2: yOf(jobs) }),
      svg("text.soft.end", { x: LEFT - 8, y: yOf(jobs) + 4 }, jobs.toLocaleString("en", { notation: "compact" })),
    ]),
    multiples(stepOf(range, Math.floor(width / 90)), 0, range).map((value) => svg("text.soft.middle", { x: xOf(value), y: BOTTOM + 18 }, words(value))),
    histogram.map(
      (jobs, index) =>
        jobs > 0 &&
        svg(
          "rect.solid.bin",
          { tone: asked && bin * index >= asked ? "red" : "blue", x: xOf(bin * index), width: Math.max(3, xOf(bin) - LEFT - 1), y: Math.min(BOTTOM - 2, yOf(jobs)), height: Math.max(2, BOTTOM - yOf(jobs)), rx: 1.5 },
          svg("title", `${plural(jobs, "job")} used ${words(bin * index)} to ${words(bin * (index + 1))}`),
        ),
    ),
    mark("asked for", asked, "amber", 16),
    mark("would fit:", fits, "green", 32),
  );
  return card(`${title} used, by number of jobs`, html("span.soft.push", `median ${words(median)}, most ${words(most)}`), chart);
}
