// The queue and the history, a page at a time.

import { button, empty, html, link, pill, prose, table } from "./dom.js";
import { count, duration } from "./format.js";

const COLUMNS = [["Job", "96px"], ["Status", "112px"], ["User", "104px"], ["Name", "14%"], ["Command", "18%"], ["Where, or why"], ["For#", "96px"], ["", "72px"]];
const TYPING_PAUSE = 250;

export const statusPill = (row) => pill(row.label);

export default function queue(page) {
  let [now, typed, typedPage, pause] = [null, "", null, null];
  const search = () => page.query.get("search") ?? "";
  const address = (status, search, number = 1) => link("queue", status, { search, page: number > 1 && number });
  const turnTo = (number) => (location.hash = address(page.argument, search(), number));

  function onTyping({ target }) {
    typed = target.value;
    clearTimeout(pause);
    pause = setTimeout(() => {
      pause = null;
      if (!page.signal.aborted) location[search() ? "replace" : "assign"](address(page.argument, typed));
    }, TYPING_PAUSE);
  }
  page.signal.addEventListener("abort", () => clearTimeout(pause));

  async function load(ask) {
    const [status, wanted] = [page.argument, page.query.get("page") ?? "1"];
    now = { ...(await ask("queue", { status, search: search(), page: wanted })), status, search: search() };
    if (String(now.number) !== wanted) location.replace(address(status, search(), now.number));
  }

  function drawChips(counts) {
    const chip = (status, number) =>
      button([status || "In the queue", number !== undefined && html("span.soft", count(number))], () => (location.hash = address(status, typed)), {
        key: status,
        "aria-pressed": status === page.argument,
      });
    const all = Object.values(counts).reduce((sum, number) => sum + number, 0);
    return [chip("", all), ...Object.entries({ Idle: 0, Running: 0, Held: 0, ...counts }).map((each) => chip(...each)), chip("Finished")];
  }

  function drawPager({ number, pages, first, rows, total, is_cut }) {
    const jump = html("input", {
      type: "number", min: 1, max: pages, "aria-label": "Page", value: typedPage ?? number,
      oninput: ({ target }) => (typedPage = target.value),
      onchange: ({ target }) => ((typedPage = null), turnTo(Math.min(pages, Math.floor(target.value) || 1))),
    });
    return html(
      "div.bar.pager",
      html("span.soft", `Jobs ${count(first)} to ${count(first + rows.length - 1)} of ${is_cut ? "over " : ""}${count(total)}`),
      pages > 1 &&
        html(
          "div.bar.push",
          button("Previous", () => turnTo(number - 1), { can: number > 1 }),
          html("label.soft", "Page ", jump, ` of ${count(pages)}`),
          button("Next", () => turnTo(number + 1), { can: number < pages }),
        ),
    );
  }

  const draw = () => [
    html(
      "div.bar",
      html("div.chips", now && drawChips(now.counts)),
      html("input.search.push", { type: "search", "aria-label": "Search", placeholder: "An id, some text, or =RequestCpus > 1", value: typed, oninput: onTyping }),
    ),
    now && html("section.card", now.rows.length ? [table(COLUMNS, now.rows.map(cells), ".jobs"), drawPager(now)] : nothing(now)),
  ];

  return {
    title: () => (page.argument ? `${page.argument} jobs` : "Queue"),
    get interval() {
      return page.argument === "Finished" ? 3000 : 1000;
    },
    routed: () => pause || (typed = search()),
    load,
    draw,
  };
}

const cells = (row) => [
  row.id,
  html("a", { href: link("job", row.id) }, row.id),
  statusPill(row),
  row.user,
  html("span", { title: row.name }, row.name),
  html("code", { title: row.command }, row.command),
  html("span.soft", prose(row.remark)),
  html("span.soft", duration(row.age < 60 ? Math.floor(row.age) : row.age - (row.age % 60))),
  html("a", { href: link("report", row.report), "aria-label": `Report on the batch of ${row.id}` }, "Report"),
];

function nothing({ status, search }) {
  if (search) return empty("No job fits that", status === "Finished" ? "" : "Jobs that have left the queue are under Finished.");
  if (status) return empty(`No job is ${status.toLowerCase()}`);
  return empty("The queue is empty", "Submit a job, and it appears here.", "mc_submit executable=/bin/sleep arguments=30 -queue 10");
}
