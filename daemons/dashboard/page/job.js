// One job: why it waits, where its time went, its sequence diagram, its events and its ad.

import { card, empty, fill, html, link, table, update } from "./dom.js";
import { clock, count, duration, sentence } from "./format.js";
import { statusPill } from "./queue.js";
import { sequence } from "./sequence.js";

export default function job(page, id, every) {
  const [head, why, spent] = [html("div.bar"), html("div.stack"), html("div.padded")];
  const [diagram, events] = [html("div.sequence.scrolls"), html("ol.events.padded.scrolls")];
  const [ad, message] = [html("pre.attributes.padded.scrolls"), html("div.stack")];
  let attributes = [];
  const filter = html("input.push", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: showAd });
  const parts = [
    head,
    why,
    card("Where the time went", null, spent),
    html(
      "div.split",
      html("div.stack", card("Sequence", html("span.soft.push", "click a message to see what it held"), diagram)),
      html("div.stack", message, card("Events", null, events), card("Job ad", filter, ad)),
    ),
  ];

  function showAd() {
    const wanted = attributes.filter((row) => row.join(" = ").toLowerCase().includes(filter.value.toLowerCase()));
    update(ad, wanted, () => wanted.map(([name, value]) => html("div", html("b", name), ` = ${value}`)));
  }

  function showFields(step) {
    const close = html("button.push", { onclick: () => fill(message) }, "Close");
    fill(message, card(step.name, close, html("pre.attributes.padded.scrolls", JSON.stringify(step.fields, null, 1))));
  }

  every(1000, async (ask) => {
    const now = await ask("job", { id });
    if (!page.children.length) fill(page, parts);
    update(head, { ...now.row, age: 0, isDag: now.is_dag }, drawHead);
    update(why, [now.row.status, now.row.remark, now.analysis, now.notes], () => [drawWhy(now), now.notes.map((note) => html("p.soft", sentence(note)))]);
    update(spent, now.spent, drawSpent);
    update(diagram, now.steps, (steps) => (steps.length ? sequence(now.lanes, steps, showFields) : empty("Nothing is on record")));
    update(events, now.steps.filter(({ kind }) => kind === "event"), (steps) => steps.map(drawEvent));
    attributes = now.ad;
    showAd();
  });
}

const drawHead = (row) => [
  html("h1", `Job\u00a0${row.id}`),
  statusPill(row),
  row.name && html("b.clip", { title: row.name }, row.name),
  html("code.soft.clip", { title: row.command }, row.command),
  html("span.soft", row.user),
  html("a.button.push", { href: link("timeline", row.batch) }, "Its batch's timeline"),
  row.isDag
    ? html("a.button", { href: link("dag", row.id) }, "Its graph")
    : html("a.button", { href: link("playground", row.id) }, "Try it in the playground"),
];

function drawWhy({ row, analysis }) {
  const box = (...body) =>
    html("section.card.why", { tone: row.status }, html("div.bar", html("h2", `Why it is ${row.status.toLowerCase()}`)), html("div.padded", body));
  if (row.status === "Held") {
    return box(html("p", row.remark), html("p.soft", "When that is put right, ", html("code", `mc_release ${row.id}`), " lets it run."));
  }
  if (!analysis) return null;
  const clauses = analysis.clauses.map(({ text, matched, matched_so_far, on_offer }) => [
    [html("code", text), on_offer && html("div.soft", on_offer)],
    html("span.pill", { tone: matched ? "green" : "red" }, count(matched)),
    count(matched_so_far),
  ]);
  const columns = [["Clause of its Requirements"], ["Slots that pass#", "130px"], ["And all above#", "130px"]];
  const isPicky = analysis.clauses.some(({ matched_so_far }) => !matched_so_far);
  return box(analysis.reasons.map(({ text }) => html("p", sentence(text))), isPicky && table(columns, clauses));
}

function drawSpent(spent) {
  const phases = Object.entries(spent);
  const total = phases.reduce((sum, [, seconds]) => sum + seconds, 0);
  const parts = phases.map(([tone, seconds]) => seconds > 0 && html("span", { tone, style: { flexGrow: (100 * seconds) / total } }));
  const keys = phases.map(([tone, seconds]) => html("span.key", { tone }, tone, html("b", duration(seconds))));
  return total ? [html("div.spent", parts), html("div.legend", keys)] : html("p.soft", "That is not on record.");
}

const drawEvent = ({ time, name, detail }) =>
  html("li", html("span.soft", clock(time)), html("span", name), detail && html("p.soft", detail));
