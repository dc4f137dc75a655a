// A batch over time: a bar for each job, and its memory beside it.

import { Batches } from "./batches.js";
import { button, download, empty, html, link, pageWidth, svg } from "./dom.js";
import { count, duration, memory, multiples, plural, shorten, shortenMiddle, timeStep } from "./format.js";

const PHASES = ["waiting", "input", "running", "output", "held"];
const KEPT_STYLES = ["fill", "stroke", "font-family", "font-size", "font-weight", "text-anchor"];

export default function timeline(page) {
  const batches = new Batches(page, "timeline");

  function draw() {
    const { bars = [], is_cut } = batches.data ?? {};
    const nothing = empty("No jobs to draw", "Each job of a batch gets a bar here.", "mc_submit executable=/bin/sleep arguments=3 -queue 20");
    return [
      html(
        "div.bar",
        html("h1", "Timeline"),
        batches.drawMenu(),
        html("div.chips.push", bars.length > 0 && html("a.button", { href: link("report", batches.chosen) }, "Report"), button("Save as SVG", save, { can: bars.length > 0 })),
      ),
      batches.choices && html("section.card", bars.length ? drawChart(batches.label, bars, is_cut) : nothing),
    ];
  }

  return { title: () => (batches.label ? `Timeline of ${batches.label}` : "Timeline"), interval: 1000, load: (ask) => batches.load(ask), draw };
}

/** A narrow chart has its legend on a line of its own, and no figures beside its memory gauges. */
function frameFor(width) {
  if (width < 800) return { width, isNarrow: true, left: 70, right: width - 78, top: 112, gauge: width - 54, gaugeWidth: 42 };
  return { width, left: 150, right: width - 280, top: 74, gauge: width - 246, gaugeWidth: 100 };
}

function drawChart(name, bars, isCut) {
  const frame = frameFor(pageWidth());
  const { width, isNarrow, left, right, top, gauge } = frame;
  const spans = bars.flatMap((bar) => bar.spans);
  const began = Math.min(...spans.map(([, since]) => since));
  const length = Math.max(0.01, ...spans.map(([, , until]) => until - began));
  const xOf = (time) => left + ((right - left) * (time - began)) / length;
  const pitch = Math.max(4, Math.min(24, Math.floor(530 / bars.length)));
  const bottom = top + pitch * bars.length + 4;
  const phases = PHASES.filter((phase) => phase !== "held" || spans.some(([each]) => each === phase));
  const size = isCut ? `${count(bars.length)} of its jobs` : plural(bars.length, "job");
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${width} ${bottom + 18}`, role: "group", "aria-label": "Timeline" },
    svg("text.title", { x: 18, y: 29 }, shorten(name, isNarrow ? 38 : 48), svg("tspan.soft", isNarrow ? { x: 18, y: 47 } : { dx: 10 }, `${size} over ${duration(length)}`)),
    phases.map((phase, index) => {
      const [x, y] = isNarrow ? [18 + 66 * index, 61] : [width - 74 * (phases.length - index), 20];
      return [svg("rect.solid", { tone: phase, x, y, width: 10, height: 10, rx: 3 }), svg("text.soft", { x: x + 15, y: y + 9 }, phase)];
    }),
    svg("text.soft", { x: gauge, y: top - 14 }, isNarrow ? "memory" : "memory used, of that requested"),
    multiples(timeStep(length, Math.floor((right - left) / (isNarrow ? 62 : 80))), 0, length).map((offset) => {
      const x = xOf(began + offset);
      return [svg("line.grid", { x1: x, x2: x, y1: top - 7, y2: bottom }), svg("text.soft.middle", { x, y: top - 14 }, duration(offset))];
    }),
    bars.map((bar, index) => drawBar(bar, frame, top + pitch * index, pitch, xOf, index % Math.ceil(13 / pitch) === 0)),
  );
}

function drawBar({ job, spans, memory_used: used, memory_requested: requested }, { isNarrow, left, gauge, gaugeWidth }, y, pitch, xOf, isLabelled) {
  const height = Math.max(3, Math.round(pitch * 0.62));
  const box = { y: y + (pitch - height) / 2, height, rx: Math.min(3, height / 4) };
  const baseline = y + pitch / 2 + 4;
  const share = requested && used / requested;
  const words = used === null ? `– of ${memory(requested ?? 0)}` : `${memory(used)} of ${memory(requested ?? 0)}`;
  return svg(
    "a.job",
    { key: job.id, href: link("job", job.id) },
    isLabelled && svg("text.soft.end", { x: left - 12, y: baseline }, job.batch === `name:${job.name}` || !job.name ? job.id : shortenMiddle(job.name, isNarrow ? 9 : 22)),
    spans.map(([phase, since, until]) =>
      svg(
        "rect.solid.span",
        { ...box, tone: phase, x: xOf(since), width: Math.max(phase === "waiting" ? 0 : 2, xOf(until) - xOf(since)) },
        svg("title", `${job.id}: ${phase} for ${duration(until - since)}`),
      ),
    ),
    job.failed && spans.length > 0 && svg("circle.solid", { tone: "red", cx: xOf(spans.at(-1)[2]) + 8, cy: y + pitch / 2, r: Math.min(4, pitch / 2) }, svg("title", job.remark)),
    svg("rect.track", { ...box, x: gauge, width: gaugeWidth }, svg("title", words)),
    share > 0 && svg("rect.solid.memory", { ...box, tone: share > 1 ? "red" : "violet", x: gauge, width: Math.max(2, gaugeWidth * Math.min(1, share)) }, svg("title", words)),
    isLabelled && !isNarrow && svg("text.soft", { x: gauge + gaugeWidth + 10, y: baseline }, words),
  );
}

/** The saved file has no style sheet, so each element takes along the looks that it has now. */
function save() {
  const chart = document.querySelector("svg.chart");
  const copy = chart.cloneNode(true);
  const twins = copy.querySelectorAll("*");
  chart.querySelectorAll("*").forEach((element, index) => {
    const looks = getComputedStyle(element);
    twins[index].removeAttribute("href");
    if (!element.matches("rect, line, circle, text, tspan")) return;
    const kept = element.matches("text, tspan") ? KEPT_STYLES : KEPT_STYLES.slice(0, 2);
    for (const name of kept) twins[index].setAttribute(name, looks.getPropertyValue(name));
  });
  const backdrop = copy.insertBefore(document.createElementNS(copy.namespaceURI, "rect"), copy.firstChild);
  const looks = { width: "100%", height: "100%", fill: getComputedStyle(chart.parentNode).backgroundColor };
  for (const [name, value] of Object.entries(looks)) backdrop.setAttribute(name, value);
  const text = new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, "?");
  download("timeline.svg", "image/svg+xml", text);
}
