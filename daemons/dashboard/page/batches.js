// The menu of batches that the timeline and the report share, and the loading of the one chosen.

import { link, menu } from "./dom.js";

export class Batches {
  choices = null;
  /** What the server says of the chosen batch. */
  data = null;
  #page;
  #view;
  #loaded;

  constructor(page, view) {
    [this.#page, this.#view] = [page, view];
  }

  get chosen() {
    return this.#page.argument || this.choices?.[0]?.[0];
  }

  get label() {
    return new Map(this.choices).get(this.chosen) ?? this.chosen?.replace(/^name:/, "").replace(/^cluster:/, "Cluster ");
  }

  async load(ask) {
    this.choices = await ask("batches");
    const batch = this.chosen;
    if (batch !== this.#loaded) this.data = null;
    if (batch) [this.data, this.#loaded] = [await ask(this.#view, { batch }), batch];
  }

  drawMenu() {
    if (!this.choices || !this.chosen) return null;
    const choices = [...new Map(this.choices).set(this.chosen, this.label)];
    return menu("Batch", choices, this.chosen, (batch) => (location.hash = link(this.#view, batch)));
  }
}
