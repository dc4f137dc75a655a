// Asking the dashboard's server, and saying so when it or the pool does not answer.

import { fill, html } from "./dom.js";
import { sentence } from "./format.js";

class NoContact extends Error {}

export async function ask(view, query = {}, options = {}) {
  let response, body;
  try {
    response = await fetch(`api/${view}?${new URLSearchParams(query)}`, options);
    body = await response.text();
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw lost("The dashboard has stopped.", "Start it again with `minicondor dashboard`.");
  }
  if (response.status === 403) throw lost("This address has expired.", body);
  const answer = response.status === 500 ? { error: "the dashboard failed; its terminal has the details" } : JSON.parse(body);
  if (response.status === 503) throw lost("The pool does not answer.", answer.error);
  showContact();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function lost(title, advice) {
  const words = sentence(advice.trim().replace("\n", ". ")).split("`");
  showContact([html("b", title), words.map((part, index) => (index % 2 ? html("code", part) : part))]);
  return new NoContact(title);
}

function showContact(trouble) {
  document.body.classList.toggle("disconnected", Boolean(trouble));
  document.querySelector("#contact").textContent = trouble ? "Disconnected" : "Live";
  fill(document.querySelector("#banner"), trouble).hidden = !trouble;
}

/**
 * Does `work` again and again until the signal ends the view, resting longer when it is slow so
 * that a large pool is not kept busy by being looked at. The result starts it afresh at once.
 */
export function repeat(signal, interval, work, complain) {
  let current;
  async function loop(own) {
    const either = AbortSignal.any([signal, own.signal]);
    for (let first = true; !either.aborted; first = false) {
      const began = performance.now();
      try {
        if (first || !document.hidden) await work((view, query) => ask(view, query, { signal: either }));
      } catch (error) {
        if (!either.aborted && !(error instanceof NoContact)) complain(error.message);
      }
      const rest = Math.max(interval, Math.min(10000, 4 * (performance.now() - began)));
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
  }
  function restart() {
    current?.abort();
    loop((current = new AbortController()));
  }
  restart();
  return restart;
}
