// Ties the page together. The address names what is shown: #jobs/ID or #sweeps/ID.

import { download, follow, isFinished, json, post, request, useKey } from "./api.js";
import { badge, byId, duration, fillTable, html } from "./dom.js";
import { Editor, numberOrText } from "./editor.js";
import { Gantt } from "./gantt.js";
import { showRecent } from "./recent.js";
import { showBaselines, showDetails, showFigures, showProgress } from "./result.js";

const gantt = new Gantt();
const shownPath = () => `v1/${location.hash.slice(1)}`;
let following = new AbortController();

function showError(message) {
  Object.assign(byId("error"), { textContent: message ?? "", hidden: !message });
}

/** An event handler whose failure is shown. */
const handler = (action) => async (event) => {
  event?.preventDefault();
  try {
    showError(null);
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status === 401) byId("key-form").hidden = false;
    showError(error.status === 401 ? "Enter one of this service's API keys." : error.message);
    byId("error").scrollIntoView({ block: "nearest" });
  }
};

function showHeading(title, status) {
  byId("title").textContent = title;
  Object.assign(byId("state"), { textContent: status.state, className: `state ${status.state}` });
  byId("cancel").hidden = isFinished(status);
  if (!byId("heading").hidden) return;
  byId("heading").hidden = false;
  byId("heading").scrollIntoView({ block: "nearest" }); // on a narrow page it lies below the editor
}

function jobView(path, signal) {
  const history = [];
  return async (status) => {
    const { best } = status;
    if (best && best.digest !== history.at(-1)?.digest) {
      const schedule = await json(`${path}/schedule`, { signal });
      byId("job").hidden = false;
      byId("rank").max = schedule.job.fabric.nodes - 1;
      gantt.show(schedule, history.length > 0);
      showDetails(schedule);
    }
    if (best) {
      if (best.solve_time_s !== history.at(-1)?.solve_time_s) history.push(best);
      showFigures(status);
      showBaselines(best);
      showProgress(history, !isFinished(status));
    }
    for (const button of document.querySelectorAll(".plan")) button.disabled = !isFinished(status);
    showHeading(status.title, status);
    if (status.error) showError(status.error.detail);
  };
}

function sweepView(path, signal) {
  const plot = Object.assign(byId("plot"), { hidden: true });
  const time = (us) => (us == null ? "–" : duration(us));
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  let [plotted, plottedAt] = [0, performance.now()];
  return async (status) => {
    const { points } = status;
    const fields = Object.keys(points[0]?.values ?? {});
    const rows = points.map(({ id, values, best, state, error }) => [
      ...Object.values(values).map(text),
      best ? html("a", { href: `#jobs/${id}` }, time(best.completion_time_us)) : badge(state),
      ...[best?.lower_bound_us, best?.one_shot_us, best?.strawman_us].map(time),
      error?.detail ?? best?.algorithm ?? "",
    ]);
    fillTable(byId("points"), [...fields, "Time", "Bound", "One-shot", "Strawman", "Algorithm"], rows);
    byId("sweep").hidden = false;
    const done = points.filter(isFinished).length;
    showHeading(`Sweep over ${fields.join(", ")}: ${done} of ${points.length} points`, status);
    if (done > plotted && (isFinished(status) || performance.now() > plottedAt + 2000)) {
      const image = await (await request(`${path}/plot.svg`, { signal })).blob();
      URL.revokeObjectURL(plot.src);
      Object.assign(plot, { src: URL.createObjectURL(image), hidden: false });
      [plotted, plottedAt] = [done, performance.now()];
    }
  };
}

async function showAddress() {
  following.abort();
  const { signal } = (following = new AbortController());
  const [, kind] = location.hash.match(/^#(jobs|sweeps)\/\w+$/) ?? [];
  for (const id of ["heading", "job", "sweep"]) byId(id).hidden = true;
  byId("welcome").hidden = Boolean(kind);
  byId("edit").hidden = kind !== "jobs";
  await showRecent();
  if (!kind) return;
  const view = (kind === "jobs" ? jobView : sweepView)(shownPath(), signal);
  await follow(shownPath(), signal, view, () => (byId("state").textContent = "reconnecting"));
  await showRecent();
}

async function start() {
  const specification = await json("openapi.json");
  const { examples } = specification.paths["/v1/jobs"].post.requestBody.content["application/json"];
  const editor = new Editor(Object.values(examples), specification["x-algorithms"]);
  byId("job-form").onsubmit = handler(async () => {
    location.hash = `jobs/${(await post("v1/jobs", editor.text)).id}`;
  });
  byId("edit").onclick = handler(async () => {
    editor.load(await json(`${shownPath()}/job`));
    byId("example").selectedIndex = -1;
    byId("job-form").scrollIntoView({ block: "nearest" });
  });
  byId("sweep-form").onsubmit = handler(async () => {
    const values = byId("sweep-values").value.split(/[,;]/).map((value) => value.trim());
    const vary = { [byId("sweep-field").value.trim()]: values.filter(Boolean).map(numberOrText) };
    const sweep = { job: await post("v1/check", editor.text), vary };
    location.hash = `sweeps/${(await post("v1/sweeps", JSON.stringify(sweep))).id}`;
  });
  await showAddress();
}

byId("key-form").onsubmit = handler(() => {
  useKey(byId("key").value.trim());
  byId("key-form").hidden = true;
  return showAddress();
});
byId("cancel").onclick = handler(() => post(`${shownPath()}/cancel`));
byId("download-csv").onclick = handler(() => download(`${shownPath()}/table.csv`, "sweep.csv"));
for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = handler(() => {
    const { file } = button.dataset;
    const route = file === "shim" ? `shim/${Number(byId("rank").value)}` : file;
    return download(`${shownPath()}/${route}`, route.replace("/", "-") + (file.includes(".") ? "" : ".json"));
  });
}
onhashchange = handler(showAddress);
handler(start)();
