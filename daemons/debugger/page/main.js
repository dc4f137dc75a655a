// The debugger's page. The server holds the pool; each button sends it one command, and draws the answer.

import { button, download, html, menu, prose, render } from "./dashboard/dom.js";
import { count, sentence } from "./dashboard/format.js";
import { sequence } from "./dashboard/sequence.js";
import { ask, NoContact, showContact } from "./dashboard/server.js";
import "./dashboard/theme.js";
import { drawHosts } from "./hosts.js";
import { drawBreakpoints, drawLandmarks, drawPending, drawSource, drawStep } from "./panels.js";

const PLAY_INTERVAL = 550;
const DETAILS = [["jobs", "Jobs and claims"], ["ads", "Also ads and replies"], ["all", "Every step"]];
const KEYS = { ArrowRight: "next", n: "next", ArrowLeft: "back", b: "back", r: "breakpoint", Home: "start" };

let [now, chosen, source, problem, isPlaying, dragged] = [null, null, null, "", false, null];
let [queue, waiting, playTimer] = [Promise.resolve(), 0, null];

/** Requests go one at a time, in the order of the presses. */
function inTurn(work) {
  waiting += 1;
  queue = queue.then(async () => {
    let loss = null;
    try {
      await work();
    } catch (error) {
      isPlaying = false;
      if (error instanceof NoContact) loss = error;
      else problem = sentence(error.message);
    }
    waiting -= 1;
    showContact(loss);
    draw();
  });
  return queue;
}

async function show(snapshot) {
  const last = snapshot.rows.findLast(({ kind, number }) => kind !== "pending" && number > 0);
  [now, chosen, problem, dragged] = [snapshot, last ? await ask("step", { number: last.number }) : null, "", null];
  draw();
  const diagram = document.querySelector(".sequence");
  diagram.scrollTop = diagram.scrollHeight;
}

/** A command that fails may have moved the pool all the same. */
const send = (command) =>
  inTurn(async () => {
    try {
      await show(await ask("do", {}, { body: command }));
    } catch (error) {
      if (!(error instanceof NoContact)) await show(await ask("now"));
      throw error;
    }
  });

const actions = {
  send: (command) => (pause(), send(command)),
  goTo: (step) => actions.send({ do: "GoTo", step }),
  choose: (number) => inTurn(async () => (chosen = await ask("step", { number }))),
  readSource: (number) => inTurn(async () => (source = await ask("source", { number }))),
  closeSource: () => ((source = null), draw()),
  draw: () => draw(),
};
const move = (to) => actions.send({ do: "Move", to }).then(revealChange);

/** Only where the hosts have a column of their own, so that the page itself stays put. */
function revealChange() {
  const column = document.querySelector(".hosts");
  if (column.scrollHeight > column.clientHeight) {
    [...column.querySelectorAll(".fresh:has(.state)")].at(-1)?.scrollIntoView({ block: "nearest" });
  }
}

function pause() {
  isPlaying = false;
  clearTimeout(playTimer);
}

async function play() {
  await send({ do: "Move", to: "next" });
  revealChange();
  clearTimeout(playTimer);
  if (isPlaying &&= !now.notice) playTimer = setTimeout(play, PLAY_INTERVAL);
  draw();
}

function togglePlay() {
  if (isPlaying) pause();
  else (isPlaying = true), play();
  draw();
}

const save = () => inTurn(async () => download("replay.json", "application/json", await ask("replay")));

function drawControls() {
  const control = (label, key, title, action, options) => button([label, html("kbd", key)], action, { title, "aria-label": label, ...options });
  const slider = html("input", {
    type: "range", min: 0, max: now.last_step, value: dragged ?? now.step, "aria-label": "Go to a step",
    oninput: ({ target }) => ((dragged = +target.value), draw()),
    onchange: ({ target }) => actions.goTo(+target.value),
  });
  return html(
    "div.controls.card.bar",
    html(
      "div.chips",
      control("Restart", "Home", "Go back to where the first job is about to be placed", () => move("start")),
      control("Back", "←", "Undo the last step or fault", () => move("back"), { can: now.step > 0 }),
      control("Step", "→", "Let the next message arrive", () => move("next"), { look: ".primary" }),
      control(isPlaying ? "Pause" : "Play", "P", "Take one step after another", togglePlay),
      control("Run", "R", "Run to a breakpoint, or until the work is done", () => move("breakpoint")),
    ),
    slider,
    html("span.position", { role: "status" }, html("b", `Step ${count(dragged ?? now.step)}`), now.last_step > now.step && ` of ${count(now.last_step)}`, html("span.soft", ` · ${now.time.toFixed(3)} s`)),
  );
}

function drawNotices() {
  const notice = (tone, ...words) => html("div.notice.bar", { tone }, words);
  const isNew = !now.notice && !now.note && !now.violations.length && !now.landmarks.length && !problem && now.last_step === now.step;
  return html(
    "div.notices",
    { "aria-live": "polite" },
    problem && notice("red", prose(problem)),
    now.violations.slice(0, 3).map((text) => notice("violation", html("span", html("b", "Invariant broken: "), text))),
    now.note && !now.violations.some((text) => now.note.includes(text)) && notice("grey", html("span.note", now.note)),
    now.notice && notice("blue", now.notice),
    now.last_step > now.step &&
      notice("violet", "Going forward repeats what happened, faults included. A new fault starts a new history.", button("Forget what followed", () => actions.send({ do: "ForgetFuture" }), { look: ".push" })),
    isNew && notice("grey", html("span", "These are minicondor's real daemons, with time stopped. ", html("b", "Step"), " lets the next message arrive. Lose it or kill a daemon to see how the pool recovers; ", html("b", "Back"), " undoes anything.")),
  );
}

const drawDiagram = () =>
  html(
    "section.card.diagram",
    html("div.bar", html("h2", "What has happened"), html("span.push", menu("Detail", DETAILS, now.detail, (detail) => actions.send({ do: "SetDetail", detail })))),
    sequence(now.lanes, now.rows, {
      canOpen: ({ kind, number }) => kind !== "pending" && number > 0,
      open: ({ number }) => actions.choose(number),
      isChosen: ({ kind, number }) => kind !== "pending" && number === chosen?.number,
      before: now.rows_left_out > 0 && html("p.soft.padded", `${count(now.rows_left_out)} earlier rows are left out. Go back to see them.`),
    }),
  );

function draw() {
  if (!now) return;
  document.title = `${now.source}, step ${now.step} · minicondor debugger`;
  const sources = Object.entries(now.sources).map(([name, summary]) => [name, `${name}: ${summary}`]);
  render(
    [menu("Scenario", sources, now.source, (name) => actions.send({ do: "Open", source: name })), button("Save replay", save, { look: ".push" })],
    document.querySelector("#source"),
  );
  const main = document.querySelector("main");
  main.ariaBusy = String(waiting > 0);
  render(
    [
      drawControls(),
      drawNotices(),
      html(
        "div.columns",
        drawDiagram(),
        html("div.stack.scrolls.messages", drawPending(now, actions), chosen && drawStep(chosen, now, actions), drawLandmarks(now, actions), drawBreakpoints(now, actions)),
        html("div.stack.scrolls.hosts", drawHosts(now, actions)),
      ),
      source && drawSource(source, actions),
    ],
    main,
  );
}

/** Up and down choose among the diagram's steps. */
function chooseNeighbour(offset) {
  const numbers = [...new Set(now.rows.filter(({ kind, number }) => kind !== "pending" && number > 0).map(({ number }) => number))];
  const number = numbers[numbers.indexOf(chosen?.number) + offset];
  if (number) actions.choose(number).then(() => document.querySelector(".step[aria-current]")?.scrollIntoView({ block: "nearest" }));
}

addEventListener("keydown", (event) => {
  if (!now || source || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "p") togglePlay();
  else if (key === "ArrowUp" || key === "ArrowDown") chooseNeighbour(key === "ArrowUp" ? -1 : 1);
  else if (!Object.hasOwn(KEYS, key)) return;
  else if (!(event.repeat && waiting)) move(KEYS[key]);
  event.preventDefault();
});
inTurn(async () => show(await ask("now")));
