// The job being written: as a form where it fits one, and otherwise as text.

import { byId, html } from "./dom.js";

const PLACES = {
  fabric: ["nodes", "switches", "bandwidth", "reconfiguration", "latency", "link_up"],
  collective: ["kind", "size", "algorithm"],
  solver: ["time_limit"],
};

export class Editor {
  #fields = byId("job-form").elements;
  #text = byId("text");
  #algorithms;

  /** `algorithms` lists the names that each kind of collective takes. */
  constructor(examples, algorithms) {
    this.#algorithms = algorithms;
    const menu = byId("example");
    menu.append(...examples.map(({ summary }) => html("option", {}, summary)));
    menu.onchange = () => this.load(examples[menu.selectedIndex].value);
    this.#fields.kind.append(...Object.keys(algorithms).map((kind) => html("option", {}, kind)));
    this.#fields.kind.onchange = () => this.#offerAlgorithms(this.#fields.algorithm.value);
    byId("show-text").onclick = () => this.#showText(this.text);
    byId("show-form").onclick = () => this.#text.hidden || this.load(JSON.parse(this.text));
    this.#text.oninput = () => this.#offerForm();
    menu.onchange();
  }

  get text() {
    if (!this.#text.hidden) return this.#text.value;
    const typed = (names) => {
      const entries = names.map((name) => [name, this.#fields[name].value.trim()]);
      const given = entries.filter(([, value]) => value);
      return Object.fromEntries(given.map(([name, value]) => [name, numberOrText(value)]));
    };
    const job = { fabric: typed(PLACES.fabric), collectives: [typed(PLACES.collective)] };
    if (this.#fields.time_limit.value.trim()) job.solver = typed(PLACES.solver);
    return JSON.stringify(job, null, 2);
  }

  load(job) {
    if (!this.#fitsForm(job)) return this.#showText(JSON.stringify(job, null, 2));
    const values = { ...job.fabric, ...job.collectives[0], ...job.solver };
    for (const name of Object.values(PLACES).flat()) this.#fields[name].value = values[name] ?? "";
    this.#offerAlgorithms(values.algorithm);
    this.#switchTo(false);
  }

  #fitsForm({ fabric, collectives, solver = {}, ...others }) {
    const holds = (object, names) =>
      Object.entries(object).every(([key, value]) => names.includes(key) && typeof value !== "object");
    const [{ kind, algorithm = "auto" }] = collectives;
    return (
      !Object.keys(others).length &&
      collectives.length === 1 &&
      this.#algorithms[kind]?.includes(algorithm) &&
      holds(fabric, PLACES.fabric) &&
      holds(collectives[0], PLACES.collective) &&
      holds(solver, PLACES.solver)
    );
  }

  #offerAlgorithms(chosen) {
    const names = this.#algorithms[this.#fields.kind.value];
    this.#fields.algorithm.replaceChildren(...names.map((name) => html("option", {}, name)));
    this.#fields.algorithm.value = names.includes(chosen) ? chosen : "auto";
  }

  /** Going back to the form must never drop part of a job. */
  #offerForm() {
    try {
      byId("show-form").disabled = !this.#fitsForm(JSON.parse(this.text));
    } catch {
      byId("show-form").disabled = true;
    }
  }

  #showText(text) {
    this.#text.value = text;
    this.#switchTo(true);
  }

  #switchTo(text) {
    this.#text.hidden = !text;
    byId("fields").hidden = text;
    byId("show-text").ariaPressed = text;
    byId("show-form").ariaPressed = !text;
    this.#offerForm();
  }
}

export const numberOrText = (value) => (/^\d{1,15}$/.test(value) ? Number(value) : value);
