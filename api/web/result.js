// A schedule's figures, and how it compares.

import { byId, duration, fillTable, html, rounded, svg } from "./dom.js";

export function showFigures({ best, state, from_store }) {
  const took = best.completion_time_us;
  const rates = best.busbw_gb_per_s && [
    "Bus bandwidth",
    `${rounded(best.busbw_gb_per_s)} GB/s`,
    `algbw ${rounded(best.algbw_gb_per_s)} GB/s`,
  ];
  const gap = best.status === "optimal" ? "proved optimal" : `gap ${rounded(100 * best.gap, 2)}%`;
  const tiles = [
    ["Completion time", duration(took), best.algorithm],
    ["Lower bound", duration(best.lower_bound_us), gap],
    took && best.strawman_us && ["Against the strawman", `${rounded(best.strawman_us / took, 3)}×`, "as quick"],
    rates,
    [
      state === "succeeded" ? "Solved in" : "Found after",
      duration(best.solve_time_s * 1e6, 3),
      from_store ? "answered from the store" : "and verified",
    ],
  ];
  const tile = ([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "note" }, note));
  byId("figures").replaceChildren(...tiles.filter(Boolean).map(tile));
}

export function showBaselines(best) {
  const bars = [
    ["This schedule", best.completion_time_us, "What swot found"],
    ["Lower bound", best.lower_bound_us, "Proved: no schedule is quicker"],
    ["One-shot", best.one_shot_us, "Each switch keeps one circuit for good"],
    ["Strawman", best.strawman_us, "Every step is split evenly, and all switches reconfigure between"],
    ["Ideal", best.ideal_us, "The strawman with free reconfiguration"],
  ];
  const longest = Math.max(...bars.map(([, time]) => time)) || 1;
  const cells = bars.flatMap(([name, time, title], index) => [
    html("span", { title }, name),
    html("i", { class: index ? "" : "own", style: `width: ${(100 * time) / longest}%` }),
    html("span", {}, time === null ? "cannot run" : duration(time)),
  ]);
  byId("baselines").replaceChildren(...cells);
}

export function showDetails({ collectives, assumed }) {
  const contenders = collectives.length === 1 ? collectives[0].contenders : [];
  const time = (contender) => contender.time_us ?? Number.MAX_VALUE;
  const rows = contenders
    .toSorted((a, b) => time(a) - time(b))
    .slice(0, 8)
    .map(({ algorithm, time_us, lower_bound_us }) => [
      algorithm,
      time_us === null ? `at least ${duration(lower_bound_us)}` : duration(time_us),
    ]);
  byId("contenders-card").hidden = rows.length < 2;
  fillTable(byId("contenders"), ["Algorithm", "Time"], rows);
  const defaults = Object.entries(assumed).map(([field, value]) => `${field} ${value}`);
  byId("assumed").textContent = defaults.length ? `Assumed: ${defaults.join(", ")}` : "";
}

/** `history` holds the figures of each better schedule seen so far. */
export function showProgress(history, searching) {
  byId("progress-card").hidden = history.length < 2 && !searching;
  const high = Math.max(...history.map((best) => best.completion_time_us));
  const low = Math.min(...history.map((best) => best.lower_bound_us));
  const last = Math.max(...history.map((best) => best.solve_time_s));
  const x = (seconds) => 60 + (370 * seconds) / last;
  const y = (time) => 12 + (104 * (high - time)) / (high - low || 1);
  const line = (field, colour) => {
    const points = history.map((best) => [x(best.solve_time_s), y(best[field])]);
    const d = points.map(([px, py], index) => (index ? `H${px}V${py}` : `M${px} ${py}`)).join("");
    const dots = points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: colour }));
    return [svg("path", { d, fill: "none", stroke: colour, "stroke-width": 1.5 }), ...dots];
  };
  const label = (text, lx, ly, anchor) => svg("text", { x: lx, y: ly, "text-anchor": anchor }, text);
  byId("progress").replaceChildren(
    svg("path", { d: "M60 4V122H432", fill: "none", stroke: "#dde2ea" }),
    ...line("lower_bound_us", "#8c96a6"),
    ...line("completion_time_us", "#2f6fde"),
    label(duration(high), 55, 15, "end"),
    label(duration(low), 55, 119, "end"),
    label("0 s", 60, 135, "start"),
    label(duration(last * 1e6, 3), 432, 135, "end"),
  );
}
