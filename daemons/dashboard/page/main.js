// The address after # chooses a view, and holds all that Back and Reload must bring back.
//
// A view is a function of the `page`. It gives its `title`, an `interval`, `load`, which asks the
// server, and `draw`, which describes the whole view.

import dag from "./dag.js";
import { empty, html, render } from "./dom.js";
import { sentence } from "./format.js";
import job from "./job.js";
import playground from "./playground.js";
import pool from "./pool.js";
import queue from "./queue.js";
import report from "./report.js";
import { ask, NoContact, showContact } from "./server.js";
import shares from "./shares.js";
import "./theme.js";
import timeline from "./timeline.js";

const VIEWS = new Map(Object.entries({ pool, queue, job, report, timeline, dag, shares, playground }));
const [CONTACT_INTERVAL, CONTACT_TIMEOUT, LONGEST_REST] = [1000, 12000, 10000];
const losses = { pool: null, view: null };
const page = { argument: "", query: new URLSearchParams(), signal: null, draw, refresh };
let name, identity, view, trouble, shown, loading;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A view outlives a change of its menu, page or search, so that the focus stays where it is. */
function route() {
  const [path, query] = location.hash.split("?");
  const [, wanted, argument = ""] = path.split("/");
  name = VIEWS.has(wanted) ? wanted : "pool";
  Object.assign(page, { argument: decoded(argument), query: new URLSearchParams(query) });
  const fresh = ["job", "playground"].includes(name) ? `${name}/${argument}` : name;
  if (fresh !== identity) {
    shown?.abort();
    page.signal = (shown = new AbortController()).signal;
    [identity, view, trouble] = [fresh, VIEWS.get(name)(page), null];
  }
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#/${name === "job" ? "queue" : name}` ? "page" : null;
  }
  view.routed?.();
  draw();
  refresh();
}

function draw() {
  document.title = `${view.title()} · minicondor`;
  const complaint = trouble && html("section.card.trouble", empty("That cannot be shown", sentence(trouble)));
  render([complaint, html("div.stack", { key: identity, "data-view": name }, view.draw())], document.querySelector("main"));
}

/** Loads now, and then again and again. A slow view rests longer, to spare a large pool. */
async function refresh() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  for (let first = true; !signal.aborted; first = false) {
    const began = performance.now();
    let rest = view.interval;
    if (first || !document.hidden) {
      let failure = null;
      await view.load((what, query, body) => ask(what, query, { signal, body })).catch((error) => (failure = error));
      if (signal.aborted) return;
      const isLost = failure instanceof NoContact;
      if (!isLost) [trouble, rest] = [failure?.message, Math.max(rest, Math.min(LONGEST_REST, 4 * (performance.now() - began)))];
      noteContact("view", isLost ? failure : null);
      draw();
    }
    await sleep(rest);
  }
}

function noteContact(source, loss) {
  losses[source] = loss;
  showContact(losses.pool ?? losses.view);
  render(losses.pool ?? losses.view ? "Disconnected" : "Live", document.querySelector("#contact"));
}

/** Apart from the views, since one may be resting, or ask nothing of the pool. */
async function watchContact() {
  for (;;) {
    if (!document.hidden) {
      const wasLost = losses.pool;
      const failure = await ask("contact", {}, { timeout: CONTACT_TIMEOUT }).then(() => null, (error) => error);
      noteContact("pool", failure instanceof NoContact ? failure : null);
      if (wasLost && !losses.pool) refresh();
    }
    await sleep(CONTACT_INTERVAL);
  }
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

addEventListener("hashchange", route);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
route();
watchContact();
