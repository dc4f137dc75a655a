// Two ads to edit, and each clause's verdict on them.

import { card, html, pill } from "./dom.js";
import { count } from "./format.js";

const EXAMPLE = {
  job: `Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory && TARGET.HasDataset
Rank = TARGET.Mips
Owner = "ada"
RequestCpus = 2
RequestMemory = 8192
`,
  slot: `Requirements = TARGET.RequestCpus <= Cpus && (TARGET.Owner == "grace" || KeyboardIdle > 15 * 60)
Name = "slot1@library"
OpSys = "LINUX"
Cpus = 4
Memory = 4096
Mips = 21000
KeyboardIdle = 3600
`,
};
const SIDES = { job: "What the job asks of the slot", slot: "What the slot asks of the job" };

export default function playground(page) {
  const id = page.argument;
  let [ads, judgement] = [id ? null : { ...EXAMPLE }, null];

  async function load(ask) {
    ads ??= await ask("pair", { id });
    judgement = await ask("verdicts", {}, ads);
  }

  function drawEditor(side) {
    const oninput = ({ target }) => ((ads[side] = target.value), page.refresh());
    const editor = html("textarea.editor", { name: side, spellcheck: false, "aria-label": `The ${side} ad`, value: ads[side], oninput });
    return card(side === "job" ? "Job ad" : "Slot ad", null, html("div.padded", editor, judgement?.errors[side] && html("pre.mistake", judgement.errors[side])));
  }

  const caption = id ? `Job ${id} and the slot that comes nearest. Edits stay on this page.` : "Edit either ad. Can you make them match?";
  const draw = () => [
    html("div.bar", html("h1", "ClassAd playground"), html("span.soft", caption)),
    ads && html("div.halves", Object.keys(SIDES).map(drawEditor)),
    judgement && !Object.keys(judgement.errors).length && drawJudgement(judgement),
  ];
  return { title: () => (id ? `Playground for job ${id}` : "Playground"), interval: 5000, load, draw };
}

function drawJudgement({ matches, verdicts, ranks }) {
  const failing = verdicts.filter(({ holds }) => !holds).length;
  const why = matches
    ? `The job ranks this slot ${count(ranks.job ?? Infinity)}, and the slot ranks this job ${count(ranks.slot ?? Infinity)}.`
    : `Every clause on both sides must be true, and ${failing} ${failing === 1 ? "is" : "are"} not.`;
  return [
    html("section.card.outcome", { tone: matches ? "green" : "red" }, html("b", matches ? "They match" : "No match"), why),
    html(
      "div.halves",
      Object.entries(SIDES).map(([side, title]) => card(title, null, verdicts.filter(({ is_jobs }) => is_jobs === (side === "job")).map(drawVerdict))),
    ),
  ];
}

const drawVerdict = ({ text, holds, value, reads }) =>
  html(
    "div.verdict",
    pill(value.slice(0, 9), holds ? "green" : value === "undefined" ? "amber" : "red"),
    html("code", text),
    html("span.soft", Object.entries(reads).map(([name, read]) => `${name} is ${read}`).join(", ")),
  );
