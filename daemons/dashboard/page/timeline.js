// A batch over time: a bar for each job, and its memory beside it.

import { chooser, empty, fill, html, link, svg, update } from "./dom.js";
import { count, duration, memory, multiples, plural, shorten, timeStep } from "./format.js";

const [WIDTH, LEFT, RIGHT, TOP] = [1200, 118, 930, 74];
const [GAUGE, GAUGE_WIDTH] = [960, 100];
const PHASES = ["waiting", "input", "running", "output", "held"];
const KEPT_STYLES = ["fill", "stroke", "font-family", "font-size", "font-weight", "text-anchor"];

export default function timeline(page, wanted, every) {
  const [menu, chart] = [html("span"), html("section.card")];
  const save = html("button.push", { disabled: true, onclick: () => download(chart) }, "Save as SVG");
  fill(page, html("div.bar", html("h1", "Timeline"), menu, save), chart);
  every(1000, async (ask) => {
    const batches = await ask("batches");
    const batch = wanted || batches[0]?.[0];
    if (batch && !batches.some(([value]) => value === batch)) batches.push([batch, batch.replace(/^name:/, "")]);
    update(menu, [batches, batch], () => batch && chooser("timeline", "Batch", batches, batch));
    const { bars, is_cut } = batch ? await ask("timeline", { batch }) : { bars: [] };
    for (const bar of bars) bar.job.age = 0;
    save.disabled = !bars.length;
    update(chart, bars, () =>
      bars.length
        ? draw(new Map(batches).get(batch), bars, is_cut)
        : empty("No jobs to draw", "Each job of a batch gets a bar here.", "mc_submit executable=/bin/sleep arguments=3 -queue 20"),
    );
  });
}

function draw(name, bars, isCut) {
  const spans = bars.flatMap((bar) => bar.spans);
  const began = Math.min(...spans.map(([, since]) => since));
  const length = Math.max(0.01, ...spans.map(([, , until]) => until - began));
  const xOf = (time) => LEFT + ((RIGHT - LEFT) * (time - began)) / length;
  const pitch = Math.max(4, Math.min(24, Math.floor(530 / bars.length)));
  const bottom = TOP + pitch * bars.length + 4;
  const phases = PHASES.filter((phase) => phase !== "held" || spans.some(([each]) => each === phase));
  const size = isCut ? `${count(bars.length)} of its jobs` : plural(bars.length, "job");
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${bottom + 18}`, role: "img", "aria-label": "Timeline" },
    svg("text.title", { x: 18, y: 29 }, shorten(name, 48), svg("tspan.soft", { dx: 10 }, `${size} over ${duration(length)}`)),
    phases.map((phase, index) => {
      const x = RIGHT + 12 - 74 * (phases.length - index);
      return [svg("rect.solid", { tone: phase, x, y: 20, width: 10, height: 10, rx: 3 }), svg("text.soft", { x: x + 15, y: 29 }, phase)];
    }),
    svg("text.soft", { x: GAUGE, y: TOP - 14 }, "memory used, of that requested"),
    multiples(timeStep(length, 10), 0, length).map((offset) => {
      const x = xOf(began + offset);
      return [svg("line.grid", { x1: x, x2: x, y1: TOP - 7, y2: bottom }), svg("text.soft.middle", { x, y: TOP - 14 }, duration(offset))];
    }),
    bars.map((bar, index) => drawBar(bar, TOP + pitch * index, pitch, xOf, index % Math.ceil(13 / pitch) === 0)),
  );
}

function drawBar({ job, spans, memory_used: used, memory_requested: requested }, y, pitch, xOf, isLabelled) {
  const height = Math.max(3, Math.round(pitch * 0.62));
  const box = { y: y + (pitch - height) / 2, height, rx: Math.min(3, height / 4) };
  const baseline = y + pitch / 2 + 4;
  const share = requested && used / requested;
  const words = used === null ? `– of ${memory(requested ?? 0)}` : `${memory(used)} of ${memory(requested ?? 0)}`;
  return svg(
    "a.job",
    { href: link("job", job.id) },
    isLabelled && svg("text.soft.end", { x: LEFT - 12, y: baseline }, job.batch === `name:${job.name}` || !job.name ? job.id : shorten(job.name, 17)),
    spans.map(([phase, since, until]) =>
      svg(
        "rect.solid.span",
        { ...box, tone: phase, x: xOf(since), width: Math.max(phase === "waiting" ? 0 : 2, xOf(until) - xOf(since)) },
        svg("title", `${job.id}: ${phase} for ${duration(until - since)}`),
      ),
    ),
    job.failed && spans.length > 0 && svg("circle.solid", { tone: "red", cx: xOf(spans.at(-1)[2]) + 8, cy: y + pitch / 2, r: Math.min(4, pitch / 2) }, svg("title", job.remark)),
    svg("rect.track", { ...box, x: GAUGE, width: GAUGE_WIDTH }, svg("title", words)),
    share > 0 && svg("rect.solid.memory", { ...box, tone: share > 1 ? "red" : "violet", x: GAUGE, width: Math.max(2, GAUGE_WIDTH * Math.min(1, share)) }, svg("title", words)),
    isLabelled && svg("text.soft", { x: GAUGE + GAUGE_WIDTH + 10, y: baseline }, words),
  );
}

/** The saved file has no style sheet, so each element takes along the looks that it has now. */
function download(card) {
  const chart = card.querySelector("svg");
  const copy = chart.cloneNode(true);
  const twins = copy.querySelectorAll("*");
  chart.querySelectorAll("*").forEach((element, index) => {
    const looks = getComputedStyle(element);
    twins[index].removeAttribute("href");
    if (!element.matches("rect, line, circle, text, tspan")) return;
    const kept = element.matches("text, tspan") ? KEPT_STYLES : KEPT_STYLES.slice(0, 2);
    for (const name of kept) twins[index].setAttribute(name, looks.getPropertyValue(name));
  });
  copy.prepend(svg("rect", { width: "100%", height: "100%", fill: getComputedStyle(card).backgroundColor }));
  const text = new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, "?");
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", { href, download: "timeline.svg" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
