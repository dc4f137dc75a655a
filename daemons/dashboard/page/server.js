// Asking the page's server, and saying so when it or the pool does not answer.

import { html, prose, render } from "./dom.js";
import { sentence } from "./format.js";

const { program, command } = document.body.dataset;

export class NoContact extends Error {
  constructor(title, advice) {
    super(title);
    this.advice = sentence(advice.trim().replace("\n", ". "));
  }
}

export async function ask(view, query = {}, { signal, body, timeout = 90000 } = {}) {
  const signals = AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]);
  let response, text;
  try {
    const options = { signal: signals, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    response = await fetch(`api/${view}?${new URLSearchParams(query)}`, options);
    text = await response.text();
  } catch (error) {
    if (signal?.aborted) throw error;
    if (signals.aborted) throw new NoContact(`The ${program} does not answer.`, "Is it suspended, or its tunnel down?");
    throw new NoContact(`The ${program} has stopped.`, `Start it again with \`minicondor ${command}\`.`);
  }
  if (response.status === 403) throw new NoContact("This address has expired.", text);
  if (response.status === 500) throw new Error(`the ${program} failed; its terminal has the details`);
  const answer = JSON.parse(text);
  if (response.status === 503) throw new NoContact("The pool does not answer.", answer.error);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function showContact(loss) {
  const banner = document.querySelector("#banner");
  document.body.classList.toggle("disconnected", Boolean(loss));
  render(loss && [html("b", loss.message), prose(loss.advice)], banner);
  banner.hidden = !loss;
}
