// The pool: its counts, its daemons at work, and its slots.

import { card, empty, html, link, pageWidth, swatch } from "./dom.js";
import { clock, count, memory, plural, userName, userTone } from "./format.js";
import { Picture } from "./picture.js";

const LINES_KEPT = 60;
const MOST_CORES_DRAWN = 64;

export default function pool(page) {
  const picture = new Picture(page);
  let [now, lines, jobsSeen] = [null, [], null];
  const slots = () => Object.values(now.hosts).flat();

  async function load(ask) {
    const news = await ask("pool", { after: now?.after ?? 0 });
    if (now) picture.replay(news.entries);
    jobsSeen = now && new Set(slots().map(({ job }) => job));
    now = { ...news, after: news.entries.at(-1)?.number ?? now?.after };
    lines = [...lines, ...now.entries.filter(({ name }) => name !== "Done" && name !== "Ping")].filter(isNoRepeat).slice(-LINES_KEPT);
  }

  function draw() {
    if (!now) return null;
    const users = [...new Set(slots().map(({ user }) => user).filter(Boolean))].sort().slice(0, 8);
    const feed = html(
      "section.card.feed",
      html("div.bar", html("h2", "Messages"), html("span.soft.push", "latest first")),
      html("ol.scrolls", lines.length ? lines.toReversed().map(drawLine) : empty("All is quiet")),
    );
    return [
      html("div.tiles", drawTiles(now.jobs, now.cpus)),
      html("div.split", html("section.card", picture.draw(now)), feed),
      card("Slots", html("div.legend.push", users.map((name) => swatch(userName(name), userTone(name)))), html("div.padded", drawHosts(now.hosts, jobsSeen))),
    ];
  }

  return { title: () => "Pool", interval: 500, load, draw };
}

function isNoRepeat({ name, sender, job }, index, lines) {
  const last = lines[index - 1];
  return !(name === last?.name && sender === last.sender && job === last.job);
}

function drawTiles(jobs, [claimed, cores]) {
  const tile = (status) =>
    html("a.card.tile", { href: link("queue", status) }, swatch(status), html("b", count(jobs[status])));
  const usage = html("b", count(claimed), html("small", `of ${count(cores)}`));
  return [["Idle", "Running", "Held"].map(tile), html("div.card.tile", swatch("Cores claimed", "green"), usage)];
}

function drawLine({ number, time, kind, sender, receiver, name, job }) {
  return html(
    "li",
    { key: number, title: clock(time) },
    swatch(name, name === "is dismissed" ? "exit" : kind),
    job && html("a", { href: link("job", job) }, job),
    html("span.soft.clip.push", sender && receiver ? `${sender} → ${receiver}` : sender || receiver),
  );
}

function drawHosts(hosts, jobsSeen) {
  if (!Object.keys(hosts).length) return empty("No slots", "No startd has joined this pool.", "minicondor ps");
  return Object.entries(hosts).map(([name, slots]) => {
    const total = (what) => slots.reduce((sum, slot) => sum + slot[what], 0);
    const across = pageWidth() < 600 ? 4 : Math.min(pageWidth() < 1000 ? 8 : 16, Math.max(8, total("cpus")));
    const size = (cpus) => ({ width: `calc(${(100 * Math.min(cpus || 1, across)) / across}% - 6px)` });
    const cells = slots
      .toSorted((one, other) => one.is_remainder - other.is_remainder)
      .map((slot) => (slot.user ? claimed(slot, size, jobsSeen) : unclaimed(slot, size)));
    return html(
      "div.host",
      { key: name },
      html("div", html("b.clip", { title: name }, name), html("span.soft", `${plural(total("cpus"), "core")} · ${memory(total("memory"))}`)),
      html("div.slots", cells),
    );
  });
}

function claimed(slot, size, jobsSeen) {
  const title = `${slot.name}: ${slot.state}/${slot.activity}, ${plural(slot.cpus, "core")}, ${memory(slot.memory)}, ${slot.user}`;
  const isNew = slot.job && jobsSeen && !jobsSeen.has(slot.job);
  return html(
    `a.slot.claimed${isNew ? ".new" : ""}`,
    { key: slot.name, href: slot.job && link("job", slot.job), title, tone: userTone(slot.user), style: size(slot.cpus) },
    html("b.clip", slot.job ?? "claimed"),
    html("span.soft.clip", slot.activity === "Busy" ? userName(slot.user) : slot.activity.toLowerCase()),
  );
}

/** What is left of a partitionable slot is drawn core by core. */
function unclaimed(slot, size) {
  const isSplit = slot.is_remainder && slot.cpus <= MOST_CORES_DRAWN;
  const word = slot.state === "Unclaimed" ? "free" : slot.state.toLowerCase();
  const title = `${slot.name}: ${slot.state}, ${plural(slot.cpus, "core")}, ${memory(slot.memory)}`;
  const cell = () => html("div.slot.free", { title, style: size(isSplit ? 1 : slot.cpus) }, html("b.clip", word));
  return Array.from({ length: isSplit ? slot.cpus : 1 }, cell);
}
