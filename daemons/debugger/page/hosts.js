// The hosts, each daemon's state with its last change marked, and the faults that can strike them.

import { button, html, pill } from "./dashboard/dom.js";
import { daemonTone } from "./dashboard/format.js";

const FOLDED_AT_FIRST = ["master", "collector", "shadow"];
const MOST_ITEMS = 30;
const unfolded = new Map();

export const drawHosts = (now, actions) => now.hosts.map((host) => drawHost(host, now, actions));

function drawHost({ name, is_on: isOn, cannot_reach: unreached, jobs, processes }, now, actions) {
  const fault = (label, action) => button(label, () => actions.send({ do: "OnHost", action, host: name }), { look: ".small", "aria-label": `${label} ${name}` });
  const isCutOff = unreached.length > 0 && unreached.length >= now.hosts.length - 1;
  const last = (process) => Number(process.name.endsWith("/master"));
  return html(
    `section.card.machine${isOn ? "" : ".off"}`,
    { key: name, "data-host": name },
    html(
      "div.bar",
      html("h2", name),
      !isOn ? pill("off", "red") : isCutOff && pill("cut off", "red"),
      html("div.chips.push", isCutOff ? fault("Reconnect", "heal") : fault("Cut off", "cut off"), isOn ? fault("Power off", "power off") : fault("Power on", "power on")),
    ),
    !isCutOff && unreached.length > 0 && html("p.soft.remark", `Cannot reach ${unreached.join(", ")}`),
    jobs.length > 0 && html("p.remark", jobs.map((job) => pill(`running job ${job}`, "amber"))),
    processes.toSorted((one, other) => last(one) - last(other)).map((process) => drawProcess(process, now, actions)),
  );
}

function drawProcess({ name, state: { frozen, ...state }, before, changed_by: changedBy }, now, actions) {
  const [kind, claim] = name.split("/")[1].split(".");
  const isOpen = unfolded.get(name) ?? !FOLDED_AT_FIRST.includes(kind);
  const fault = (label) => button(label, () => actions.send({ do: "OnProcess", action: label.toLowerCase(), process: name }), { look: ".small", "aria-label": `${label} ${name}` });
  const { frozen: _, ...earlier } = before ?? state;
  const hasChanged = JSON.stringify(earlier) !== JSON.stringify(state);
  return html(
    `div.process${hasChanged && changedBy === now.step ? ".fresh" : ""}`,
    { key: name, tone: frozen ? "teal" : daemonTone(kind), "data-process": name },
    html(
      "div.bar",
      button([kind, claim && html("span.soft", ` ${claim.slice(0, 4)}`)], () => (unfolded.set(name, !isOpen), actions.draw()), { look: ".fold", "aria-expanded": isOpen }),
      frozen && pill("frozen", "teal"),
      html("div.chips.push", fault(frozen ? "Thaw" : "Freeze"), fault("Kill")),
    ),
    isOpen && html("div.state", drawValues(state, earlier), hasChanged && html("p.soft.when", `marked: its last change, by step ${changedBy}`)),
  );
}

const isRecord = (value) => value !== null && typeof value === "object";
const words = (value) => (value === null ? "none" : String(value));

/** What has gone stays, struck out, until the next change. */
function drawValues(values, before) {
  if (Array.isArray(values) && ![...values, ...before].some(isRecord)) {
    const gone = before.filter((each) => !values.includes(each));
    return [values.map((each) => html(before.includes(each) ? "div" : "ins.item", each)), gone.map((each) => html("del.item", each))];
  }
  const names = Object.keys({ ...values, ...before });
  const rows = names.slice(0, MOST_ITEMS).map((name) => {
    const [value, old] = [values[name], before[name]];
    const label = html("span.soft", Array.isArray(values) ? "" : `${name} `);
    if (value === undefined) return html("del.item", Array.isArray(values) ? Object.entries(old).flat().join(" ") : name);
    if (!isRecord(value)) {
      if (value === null && (old ?? null) === null) return null;
      return html("span.pair", label, value === old ? words(value) : [old !== undefined && html("del", words(old)), html("ins", words(value))]);
    }
    const earlier = isRecord(old) ? old : Array.isArray(value) ? [] : {};
    const isEmpty = !Object.keys(value).length && !Object.keys(earlier).length;
    return html("div.entry", !Array.isArray(values) && html("b", name), isEmpty ? html("span.soft", " none") : html("div.nested", drawValues(value, earlier)));
  });
  return [rows, names.length > MOST_ITEMS && html("div.soft", `and ${names.length - MOST_ITEMS} more`)];
}
