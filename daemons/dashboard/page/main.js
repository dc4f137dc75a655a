// The address after # chooses a view. Each is a function that fills the page and keeps it fresh.

import dag from "./dag.js";
import { empty, fill, html } from "./dom.js";
import { sentence } from "./format.js";
import job from "./job.js";
import playground from "./playground.js";
import pool from "./pool.js";
import queue from "./queue.js";
import { repeat } from "./server.js";
import shares from "./shares.js";
import timeline from "./timeline.js";

const VIEWS = new Map(Object.entries({ pool, queue, job, timeline, dag, shares, playground }));
let shown;

function show() {
  shown?.abort();
  const { signal } = (shown = new AbortController());
  const [, wanted, argument = ""] = location.hash.split("/");
  const name = VIEWS.has(wanted) ? wanted : "pool";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#/${name === "job" ? "queue" : name}` ? "page" : null;
  }
  const [trouble, page] = [html("div.stack"), html("div.stack", { "data-view": name })];
  fill(document.querySelector("main"), trouble, page);
  const complain = (text) => fill(trouble, html("section.card.trouble", empty("That cannot be shown", sentence(text))));
  const every = (interval, work) =>
    repeat(signal, interval, async (ask) => (await work(ask), fill(trouble)), complain);
  VIEWS.get(name)(page, decoded(argument), every, signal);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
document.querySelector("#theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
});
addEventListener("hashchange", show);
show();
