// The zoomable timeline. A canvas, because a schedule may hold a million pieces.

import { circuitColour, describeCircuit, drawCircuit } from "./circuit.js";
import { byId, duration, html, size } from "./dom.js";

const LEFT = 84;
const RIGHT = 8;
const AXIS = 22;
const TOUCHING_US = 1e-6;

/** Pieces on different ports of a switch may overlap, so a row has as many lanes as it needs. */
function rowOf(name, events) {
  const lanes = [];
  const changes = events.filter((event) => event.type === "reconfigure");
  const pieces = events.filter((event) => event.type !== "reconfigure");
  for (const piece of pieces.sort((a, b) => a.start_us - b.start_us)) {
    const free = lanes.find((lane) => lane.at(-1).end_us <= piece.start_us + TOUCHING_US);
    if (free) free.push(piece);
    else lanes.push([piece]);
  }
  return { name, lanes, changes };
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = Object.assign(tile.getContext("2d"), { fillStyle: "#e9ecf2", strokeStyle: "#aab2c0" });
  pen.fillRect(0, 0, 6, 6);
  pen.stroke(new Path2D("M0 6L6 0"));
  return context.createPattern(tile, "repeat");
}

export class Gantt {
  #canvas = byId("gantt");
  #tooltip = byId("tooltip");
  #context = this.#canvas.getContext("2d");
  #hatching = hatching(this.#context);
  #schedule;
  #rows = [];
  #rowHeight = 0;
  #from = 0;
  #span = 1;
  #frame = 0;

  constructor() {
    const canvas = this.#canvas;
    new ResizeObserver(() => this.#redraw()).observe(canvas.parentElement);
    const onWheel = (event) => {
      event.preventDefault();
      this.#zoom(1.002 ** event.deltaY, (event.offsetX - LEFT) / this.#width);
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return this.#hover(event);
      this.#view(this.#from - (event.movementX / this.#width) * this.#span, this.#span);
    };
    canvas.onpointerleave = () => (this.#tooltip.hidden = true);
    canvas.ondblclick = byId("zoom-fit").onclick = () => this.#view(0, Infinity);
    byId("zoom-in").onclick = () => this.#zoom(0.5, 0.5);
    byId("zoom-out").onclick = () => this.#zoom(2, 0.5);
  }

  /** A better schedule of the same job keeps the zoom. */
  show(schedule, keepView) {
    const zoomed = keepView && this.#span < this.#total;
    this.#schedule = schedule;
    this.#rows = schedule.switches.map(({ events }, index) => rowOf(`switch ${index}`, events));
    if (schedule.local.length) this.#rows.push(rowOf("server links", schedule.local));
    this.#rowHeight = Math.max(5, Math.min(44, Math.floor(270 / this.#rows.length)));
    this.#view(zoomed ? this.#from : 0, zoomed ? this.#span : Infinity);
  }

  get #total() {
    return this.#schedule.completion_time_us || 1;
  }

  get #width() {
    return this.#canvas.clientWidth - LEFT - RIGHT;
  }

  #x(time) {
    return LEFT + ((time - this.#from) / this.#span) * this.#width;
  }

  #zoom(factor, around) {
    const span = Math.max(this.#span * factor, this.#total * 1e-7);
    this.#view(this.#from + (this.#span - span) * around, span);
  }

  #view(from, span) {
    this.#span = Math.min(span, this.#total);
    this.#from = Math.max(0, Math.min(from, this.#total - this.#span));
    const shown = `${duration(this.#from)} to ${duration(this.#from + this.#span)}`;
    this.#canvas.ariaLabel = `Timeline of each switch from ${shown}`;
    this.#tooltip.hidden = true;
    this.#redraw();
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#rows.length && this.#width > 0 && this.#draw());
  }

  #draw() {
    const [canvas, pen, rowHeight] = [this.#canvas, this.#context, this.#rowHeight];
    const height = AXIS + this.#rows.length * rowHeight;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
    this.#drawAxis(height);
    const inner = rowHeight * 0.86;
    this.#rows.forEach(({ name, lanes, changes }, index) => {
      const top = AXIS + index * rowHeight;
      Object.assign(pen, { fillStyle: "#5b6677", textAlign: "left" });
      if (index % Math.ceil(12 / rowHeight) === 0) pen.fillText(name, 0, top + inner / 2);
      this.#drawLane(changes, top, inner);
      const thickness = inner / lanes.length;
      lanes.forEach((lane, place) => this.#drawLane(lane, top + place * thickness, thickness));
    });
  }

  #drawAxis(height) {
    const pen = this.#context;
    const rough = (this.#span * 90) / this.#width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
    for (let tick = Math.ceil(this.#from / step); tick * step <= this.#from + this.#span; tick++) {
      const x = this.#x(tick * step);
      pen.fillStyle = "#e9ecf2";
      pen.fillRect(x, AXIS - 5, 1, height);
      pen.fillStyle = "#5b6677";
      pen.textAlign = x > LEFT + this.#width - 30 ? "right" : "center";
      pen.fillText(duration(tick * step, 10), x, 8);
    }
  }

  #drawLane(events, top, height) {
    const pen = Object.assign(this.#context, { textAlign: "center" });
    let painted = 0;
    for (const event of events) {
      const left = Math.max(this.#x(event.start_us), LEFT);
      const right = Math.min(this.#x(event.end_us), LEFT + this.#width);
      if (right <= left || right < painted) continue;
      painted = left + 1;
      const changing = event.type === "reconfigure";
      const width = right - left;
      pen.fillStyle = changing ? this.#hatching : circuitColour(this.#circuitOf(event));
      pen.fillRect(left, top, width > 4 ? width - 1 : Math.max(width, 1), height - (height > 6));
      if (!changing && height > 13 && width > 8 + 7 * `${event.step}`.length) {
        pen.fillStyle = "#10151d";
        pen.fillText(width > 70 ? `step ${event.step}` : event.step, left + width / 2, top + height / 2);
      }
    }
  }

  #circuitOf(event) {
    return event.circuit ?? this.#schedule.steps[event.step].circuit;
  }

  #hover({ offsetX, offsetY, clientX, clientY }) {
    const place = (offsetY - AXIS) / this.#rowHeight;
    const row = offsetX >= LEFT && this.#rows[Math.floor(place)];
    const time = this.#from + ((offsetX - LEFT) / this.#width) * this.#span;
    const holds = (event) => event.start_us <= time && time <= event.end_us;
    const lane = row && row.lanes[Math.floor(((place % 1) / 0.86) * row.lanes.length)];
    const event = row && (lane?.find(holds) ?? row.changes.find(holds));
    const tooltip = Object.assign(this.#tooltip, { hidden: !event });
    if (!event) return;
    tooltip.replaceChildren(...this.#explain(row, event));
    tooltip.style.left = "0";
    tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    const below = clientY + 14 + tooltip.offsetHeight < innerHeight;
    tooltip.style.top = `${below ? clientY + 14 : clientY - 14 - tooltip.offsetHeight}px`;
  }

  #explain(row, event) {
    const { job, steps, circuits } = this.#schedule;
    const [index, nodes, step] = [this.#circuitOf(event), job.fabric.nodes, steps[event.step]];
    const collective = step && job.collectives[step.collective];
    const lines = [
      html("b", {}, `${row.name}: ${step ? `step ${event.step}` : "reconfiguring"}`),
      step && `${size(event.bytes)} of ${size(step.bytes)}, in ${collective.name ?? collective.kind}`,
      `${duration(event.start_us, 6)} to ${duration(event.end_us, 6)}`,
      `circuit ${index}: ${describeCircuit(circuits[index], nodes)}`,
    ];
    const text = html("div", {}, ...lines.filter(Boolean).map((line) => html("p", {}, line)));
    return [drawCircuit(circuits[index], nodes, circuitColour(index)), text];
  }
}
