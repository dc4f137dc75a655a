// The daemons and their wires, with each message travelling along its own.

import { svg } from "./dom.js";
import { count, plural, shorten } from "./format.js";

const [WIDTH, HEIGHT] = [124, 52];
const ZONES = [
  ["CENTRAL MANAGER", 200, 1, 460, 100, "start"],
  ["ACCESS POINT", 1, 135, 379, 212, "start"],
  ["EXECUTE HOSTS", 480, 135, 379, 212, "end"],
];
const DAEMONS = {
  negotiator: [295, 60, "violet", "Decides whose jobs get which slots"],
  collector: [565, 60, "violet", "Holds every daemon's ads"],
  tools: [86, 194, "grey", "mc_submit, mc_q, DAGMan and your own programs"],
  schedd: [295, 194, "blue", "Keeps the queue and claims slots"],
  shadow: [295, 302, "blue", "Stands for a job's owner: reads inputs, writes outputs"],
  startd: [565, 194, "green", "Offers slots and watches the starters"],
  starter: [565, 302, "green", "Makes each job's sandbox and runs it"],
  job: [774, 302, "amber", "Your programs"],
};
const WIRES = [
  "negotiator collector", "negotiator schedd", "collector schedd", "collector startd", "tools schedd",
  "schedd startd", "schedd shadow", "shadow startd", "shadow starter", "startd starter", "starter job",
];
const [PACE, FLIGHT, BACKLOG] = [170, 1100, 24];

export const toneOf = (name) => DAEMONS[name]?.[2] ?? "grey";

export class Picture {
  #boxes = new Map();
  #packets = svg("g");
  #waiting = [];

  constructor(signal) {
    for (const [name, [x, y, tone, purpose]] of Object.entries(DAEMONS)) {
      const box = svg(
        "g.daemon",
        { tone, "data-daemon": name, transform: `translate(${x} ${y})` },
        svg("title", purpose),
        svg("rect", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx: 11 }),
        svg("text.name.middle", { y: -3 }, name),
        svg("text.soft.middle", { y: 14 }),
      );
      this.#boxes.set(name, box);
    }
    const zones = ZONES.map(([name, x, y, width, height, side]) => [
      svg("rect.zone", { x, y, width, height, rx: 14 }),
      svg(`text.zone-name.${side}`, { x: side === "end" ? x + width - 16 : x + 16, y: y + 21 }, name),
    ]);
    const wires = WIRES.map((pair) => {
      const [from, to] = pair.split(" ").map((name) => DAEMONS[name].slice(0, 2));
      return svg(`path.wire${pair.endsWith("job") ? ".spawning" : ""}`, { d: `M${from} L${to}` });
    });
    const label = { viewBox: "0 0 860 348", role: "img", "aria-label": "The pool's daemons" };
    this.element = svg("svg.picture", label, zones, wires, this.#packets, [...this.#boxes.values()]);
    const timer = setInterval(() => this.#launch(), PACE);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  show({ daemons, jobs }) {
    const queued = Object.values(jobs).reduce((sum, number) => sum + number);
    const captions = {
      negotiator: "matches",
      collector: "holds the ads",
      tools: "mc_submit, mc_q",
      schedd: `${count(queued)} in the queue`,
      shadow: plural(daemons.shadow, "claim"),
      startd: plural(daemons.startd, "host"),
      starter: plural(daemons.starter, "claim"),
      job: `${count(daemons.job)} running`,
    };
    for (const [name, box] of this.#boxes) {
      const isDown = daemons[name] === 0 && ["negotiator", "startd"].includes(name);
      box.classList.toggle("down", isDown);
      box.classList.toggle("absent", daemons[name] === 0 && !isDown);
      box.lastChild.textContent = isDown ? "not running" : captions[name];
    }
  }

  /** Messages take microseconds, so they are replayed in order at a pace that an eye can follow. */
  replay(passages) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const place = (name) => (name in DAEMONS || name === "master" ? name : "tools");
    for (const { kind, sender, receiver, name } of passages) {
      const ends = [place(sender), place(receiver)];
      const isWired = WIRES.includes(ends.join(" ")) || WIRES.includes(ends.toReversed().join(" "));
      if (receiver && isWired && name !== "Done") this.#waiting.push({ kind, ends, name });
    }
    this.#waiting.splice(0, this.#waiting.length - BACKLOG);
  }

  #launch() {
    const busy = new Set([...this.#packets.children].map((packet) => packet.dataset.wire));
    const wireOf = ({ ends }) => ends.toSorted().join(" ");
    const next = this.#waiting.findIndex((passage) => !busy.has(wireOf(passage)));
    if (next < 0) return;
    const [passage] = this.#waiting.splice(next, 1);
    const words = shorten(passage.name, 18);
    const width = 16 + 6.1 * words.length;
    const packet = svg(
      "g.packet",
      { tone: passage.kind, "data-wire": wireOf(passage) },
      svg("rect.solid", { x: -width / 2, y: -9.5, width, height: 19, rx: 9.5 }),
      svg("text.middle", { y: 3.6 }, words),
    );
    const frames = passage.ends.map((end) => ({ transform: `translate(${DAEMONS[end][0]}px, ${DAEMONS[end][1]}px)` }));
    this.#packets.append(packet);
    packet.animate(frames, { duration: FLIGHT, easing: "cubic-bezier(.2, .65, .8, .35)", fill: "both" }).onfinish = () => packet.remove();
  }
}
