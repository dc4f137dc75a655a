// One job: why it waits, where its time went, its sequence diagram, its events and its ad.

import { button, card, empty, fields, html, link, proportions, prose, table } from "./dom.js";
import { clock, count, duration, sentence } from "./format.js";
import { statusPill } from "./queue.js";
import { sequence } from "./sequence.js";

export default function job(page) {
  let [now, opened, filter] = [null, null, ""];
  const open = (step) => ((opened = step), page.draw());

  function draw() {
    if (!now) return null;
    const { row, lanes, steps, notes } = now;
    const attributes = now.ad.filter((each) => each.join(" = ").toLowerCase().includes(filter.toLowerCase()));
    const filterBox = html("input.push", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: ({ target }) => ((filter = target.value), page.draw()) });
    const diagram = sequence(lanes, steps, { began: steps[0]?.time, canOpen: (step) => step.fields, open });
    return [
      drawHead(row, now.is_dag),
      drawWhy(now),
      notes.map((note) => html("p.soft", prose(sentence(note)))),
      card("Where the time went", null, html("div.padded", drawSpent(now.spent))),
      html(
        "div.split",
        html("div.stack", card("Sequence", html("span.soft.push", "click a message to see what it held"), steps.length ? diagram : empty("Nothing is on record"))),
        html(
          "div.stack",
          opened && card(opened.name, button("Close", () => open(null), { look: ".push" }), html("div.attributes.opened.padded.scrolls", fields(opened.fields))),
          card("Events", null, html("ol.events.padded.scrolls", steps.filter(({ kind }) => kind === "event").map(drawEvent))),
          card("Job ad", filterBox, html("div.attributes.ad.padded.scrolls", attributes.map(([name, value]) => html("div.field", { key: name }, html("b", name), ` = ${value}`)))),
        ),
      ),
    ];
  }

  return { title: () => `Job ${page.argument}`, interval: 1000, load: async (ask) => (now = await ask("job", { id: page.argument })), draw };
}

const drawHead = (row, isDag) =>
  html(
    "div.bar.head",
    html("h1", `Job\u00a0${row.id}`),
    statusPill(row),
    row.status === "Completed" && html("b.ending", row.remark),
    row.name && html("b.clip", { title: row.name }, row.name),
    html("code.soft.clip", { title: row.command }, row.command),
    html("span.soft", row.user),
    html(
      "div.chips.push",
      html("a.button", { href: link("report", row.report) }, "Report"),
      html("a.button", { href: link("timeline", row.batch) }, "Timeline"),
      isDag ? html("a.button", { href: link("dag", row.id) }, "Graph") : html("a.button", { href: link("playground", row.id) }, "Try it in the playground"),
    ),
  );

function drawWhy({ row, analysis }) {
  const box = (...body) =>
    html("section.card.why", { tone: row.status }, html("div.bar", html("h2", `Why it ${row.status === "Removed" ? "was" : "is"} ${row.status.toLowerCase()}`)), html("div.padded", body));
  if (row.status === "Held") {
    return box(html("p", prose(row.remark)), html("p.soft", prose(`When that is put right, \`mc_release ${row.id}\` lets it run.`)));
  }
  if (row.status === "Removed" && row.remark) return box(html("p", prose(row.remark)));
  if (!analysis) return null;
  const clauses = analysis.clauses.map(({ text, matched, matched_so_far, on_offer }, index) => [
    index,
    [html("code", text), on_offer && html("div.soft", on_offer)],
    html("span.pill", { tone: matched ? "green" : "red" }, count(matched)),
    count(matched_so_far),
  ]);
  const columns = [["Clause of its Requirements"], ["Slots that pass#", "130px"], ["And all above#", "130px"]];
  const isPicky = analysis.clauses.some(({ matched_so_far }) => !matched_so_far);
  return box(analysis.reasons.map(({ text }) => html("p", prose(sentence(text)))), isPicky && table(columns, clauses, ".folds"));
}

function drawSpent(spent) {
  const total = Object.values(spent).reduce((sum, seconds) => sum + seconds, 0);
  if (!total) return html("p.soft", "That is not on record.");
  return proportions(Object.entries(spent).map(([phase, seconds]) => [phase, seconds / total, duration(seconds)]));
}

const drawEvent = ({ time, name, detail }) =>
  html("li", html("span.soft", clock(time)), html("span", name), detail && html("p.soft", prose(detail)));
