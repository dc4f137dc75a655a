// The daemons and their wires, with each message travelling along its own.

import { pageWidth, svg } from "./dom.js";
import { count, daemonTone, plural, shorten } from "./format.js";

const HEIGHT = 52;
const PURPOSES = {
  negotiator: "Decides whose jobs get which slots",
  collector: "Holds every daemon's ads",
  tools: "mc_submit, mc_q, DAGMan and your own programs",
  schedd: "Keeps the queue and claims slots",
  shadow: "Stands for a job's owner: reads inputs, writes outputs",
  startd: "Offers slots and watches the starters",
  starter: "Makes each job's sandbox and runs it",
  job: "Your programs",
};
const WIDE = {
  size: "860 348",
  boxWidth: 124,
  zones: [["CENTRAL MANAGER", 200, 1, 460, 100, "start"], ["ACCESS POINT", 1, 135, 379, 212, "start"], ["EXECUTE HOSTS", 480, 135, 379, 212, "end"]],
  places: {
    negotiator: [295, 60], collector: [565, 60], tools: [86, 194], schedd: [295, 194],
    shadow: [295, 302], startd: [565, 194], starter: [565, 302], job: [774, 302],
  },
};
const NARROW = {
  size: "340 470",
  boxWidth: 104,
  zones: [["CENTRAL MANAGER", 1, 1, 338, 96, "start"], ["ACCESS POINT", 1, 112, 186, 357, "start"], ["EXECUTE HOSTS", 204, 112, 135, 357, "end"]],
  places: {
    negotiator: [124, 58], collector: [272, 58], tools: [59, 174], schedd: [124, 262],
    shadow: [124, 350], startd: [272, 262], starter: [272, 350], job: [272, 430],
  },
};
const WIRES = [
  "negotiator collector", "negotiator schedd", "collector schedd", "collector startd", "tools schedd",
  "schedd startd", "schedd shadow", "shadow startd", "shadow starter", "startd starter", "starter job",
];
const [PACE, FLIGHT, BACKLOG] = [170, 1100, 24];

const layout = () => (pageWidth() < 640 ? NARROW : WIDE);

export class Picture {
  #waiting = [];
  #flying = new Map(); // by wire
  #page;

  constructor(page) {
    this.#page = page;
    const timer = setInterval(() => this.#launch(), PACE);
    page.signal.addEventListener("abort", () => clearInterval(timer));
  }

  draw({ daemons, jobs }) {
    const { size, boxWidth, zones, places } = layout();
    const captions = {
      negotiator: "matches",
      collector: "holds the ads",
      tools: layout() === WIDE ? "mc_submit, mc_q" : "mc_submit",
      schedd: `${count(Object.values(jobs).reduce((sum, number) => sum + number))} in the queue`,
      shadow: plural(daemons.shadow, "claim"),
      startd: plural(daemons.startd, "host"),
      starter: plural(daemons.starter, "claim"),
      job: `${count(daemons.job)} running`,
    };
    const boxes = Object.entries(places).map(([name, [x, y]]) => {
      const isDown = daemons[name] === 0 && ["negotiator", "startd"].includes(name);
      return svg(
        `g.daemon${isDown ? ".down" : daemons[name] === 0 ? ".absent" : ""}`,
        { tone: daemonTone(name), "data-daemon": name, transform: `translate(${x} ${y})` },
        svg("title", PURPOSES[name]),
        svg("rect", { x: -boxWidth / 2, y: -HEIGHT / 2, width: boxWidth, height: HEIGHT, rx: 11 }),
        svg("text.name.middle", { y: -3 }, name),
        svg("text.soft.middle", { y: 14 }, isDown ? "not running" : captions[name]),
      );
    });
    return svg(
      "svg.picture",
      { viewBox: `0 0 ${size}`, role: "img", "aria-label": "The pool's daemons" },
      zones.map(([, x, y, width, height]) => svg("rect.zone", { x, y, width, height, rx: 14 })),
      WIRES.map((pair) => {
        const [from, to] = pair.split(" ").map((name) => places[name]);
        return svg(`path.wire${pair.endsWith("job") ? ".spawning" : ""}`, { d: `M${from} L${to}` });
      }),
      zones.map(([name, x, y, width, , side]) =>
        svg(`text.zone-name.${side}`, { x: side === "end" ? x + width - 16 : x + 16, y: y + 21 }, name),
      ),
      svg("g", [...this.#flying.values()].map(drawPacket)),
      boxes,
    );
  }

  /** Messages take microseconds, so they are replayed in order at a pace that an eye can follow. */
  replay(entries) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const place = (name) => (name in PURPOSES || name === "master" ? name : "tools");
    for (const { number, kind, sender, receiver, name } of entries) {
      const ends = [place(sender), place(receiver)];
      const wire = WIRES.find((each) => each === ends.join(" ") || each === ends.toReversed().join(" "));
      if (receiver && wire && name !== "Done") this.#waiting.push({ number, kind, ends, name, wire });
    }
    this.#waiting.splice(0, this.#waiting.length - BACKLOG);
  }

  #launch() {
    const next = this.#waiting.findIndex(({ wire }) => !this.#flying.has(wire));
    if (next < 0) return;
    const [packet] = this.#waiting.splice(next, 1);
    const frames = packet.ends.map((end) => ({ transform: `translate(${layout().places[end].join("px, ")}px)` }));
    packet.fly = (element) => element?.animate(frames, { duration: FLIGHT, easing: "cubic-bezier(.2, .65, .8, .35)", fill: "both" });
    this.#flying.set(packet.wire, packet);
    setTimeout(() => this.#flying.delete(packet.wire), FLIGHT);
    this.#page.draw();
  }
}

function drawPacket({ number, kind, name, fly }) {
  const words = shorten(name, layout() === WIDE ? 18 : 14);
  const width = 16 + 6.1 * words.length;
  return svg(
    "g.packet",
    { key: number, tone: kind, ref: fly },
    svg("rect.solid", { x: -width / 2, y: -9.5, width, height: 19, rx: 9.5 }),
    svg("text.middle", { y: 3.6 }, words),
  );
}
