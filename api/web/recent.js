// The last few jobs. A sweep stands for all its points.

import { json } from "./api.js";
import { badge, byId, html } from "./dom.js";

const MOST = 6;

function entry({ id, title, state, sweep, values }) {
  if (!sweep) return [html("a", { href: `#jobs/${id}`, title }, title), badge(state)];
  return [html("a", { href: `#sweeps/${sweep}` }, `Sweep over ${Object.keys(values).join(", ")}`)];
}

export async function showRecent() {
  const shown = [];
  for (let query = ""; shown.length < MOST; ) {
    const { jobs } = await json(`v1/jobs?limit=${MOST - shown.length}${query}`);
    const point = jobs.findIndex((job) => job.sweep);
    shown.push(...(point < 0 ? jobs : jobs.slice(0, point + 1)));
    if (point < 0) break;
    query = `&before=${jobs[point].sweep}`; // ids sort by age, and a sweep is older than its points
  }
  byId("recent").replaceChildren(...shown.map((job) => html("li", {}, ...entry(job))));
}
