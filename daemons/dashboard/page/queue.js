// The queue and the history, a page at a time.

import { empty, fill, html, link, pill, table, update } from "./dom.js";
import { count, duration } from "./format.js";

const PAGE_SIZE = 50;
const COLUMNS = [["Job", "110px"], ["Status", "125px"], ["User", "120px"], ["Name", "17%"], ["Command", "19%"], ["Where, or why"], ["For#", "110px"]];

export const statusPill = (row) => pill(row.status, row.failed ? "failed" : row.status);

export default function queue(page, status, every) {
  let starts = [""];
  const [chips, list, pager] = [html("div.chips"), html("div"), html("div.bar.pager", { hidden: true })];
  const turn = (change) => () => {
    change();
    refresh();
  };
  const search = html("input.search.push", {
    type: "search",
    "aria-label": "Search",
    placeholder: "An id, some text, or =RequestCpus > 1",
    oninput: () => {
      clearTimeout(search.pause);
      search.pause = setTimeout(turn(() => (starts = [""])), 250);
    },
  });
  fill(page, html("div.bar", chips, search), html("section.card", list, pager));

  const refresh = every(1000, async (ask) => {
    const { rows, next, counts } = await ask("queue", { status, search: search.value, after: starts.at(-1) });
    update(chips, counts, () => drawChips(counts, status));
    for (const row of rows) row.age = duration(row.age < 60 ? Math.floor(row.age) : row.age - (row.age % 60));
    update(list, [rows, search.value], () => (rows.length ? table(COLUMNS, rows.map(cells)) : nothing(status, search.value)));
    const before = PAGE_SIZE * (starts.length - 1);
    pager.hidden = !next && !before;
    update(pager, [before, rows.length, next], () => [
      html("span.soft", `Jobs ${count(before + 1)} to ${count(before + rows.length)}`),
      html("button.push", { disabled: !before, onclick: turn(() => starts.length > 1 && starts.pop()) }, "Previous"),
      html("button", { disabled: !next, onclick: turn(() => starts.at(-1) !== next && starts.push(next)) }, "Next"),
    ]);
  });
}

function drawChips(counts, chosen) {
  const all = Object.values(counts).reduce((sum, number) => sum + number, 0);
  const chip = (status, number) =>
    html(
      "button",
      { "aria-pressed": String(status === chosen), onclick: () => (location.hash = link("queue", status)) },
      status || "In the queue",
      number !== undefined && html("span.soft", count(number)),
    );
  const statuses = Object.entries({ Idle: 0, Running: 0, Held: 0, ...counts });
  return [chip("", all), statuses.map(([status, number]) => chip(status, number)), chip("Finished")];
}

const cells = (row) => [
  html("a", { href: link("job", row.id) }, row.id),
  statusPill(row),
  row.user,
  html("span", { title: row.name }, row.name),
  html("code", { title: row.command }, row.command),
  html("span.soft", { title: row.remark }, row.remark),
  html("span.soft", row.age),
];

function nothing(status, search) {
  if (search) return empty("No job fits that", status === "Finished" ? "" : "Jobs that have left the queue are under Finished.");
  if (status) return empty(`No job is ${status.toLowerCase()}`);
  return empty("The queue is empty", "Submit a job, and it appears here.", "mc_submit executable=/bin/sleep arguments=30 -queue 10");
}
