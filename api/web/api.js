// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

import { html } from "./dom.js";

const PASSING = [429, 502, 503, 504];

class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const useKey = (key) => sessionStorage.setItem("swot-key", key);

export async function request(path, options = {}) {
  const key = sessionStorage.getItem("swot-key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Problem(503, "The service cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `The service answered ${response.status}.`);
}

export const json = async (path, options) => (await request(path, options)).json();
export const post = (path, body) => json(path, { method: "POST", body });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const isFinished = ({ state }) => state !== "queued" && state !== "running";

/** Calls `show` with each new status of a job or sweep until it ends, riding out restarts. */
export async function follow(path, signal, show, showOutage) {
  for (let revision = -1; ; await pause(150)) {
    try {
      const status = await json(`${path}?wait=25&after=${revision}`, { signal });
      await show(status);
      if (isFinished(status)) return;
      revision = status.revision;
    } catch (error) {
      signal.throwIfAborted();
      // An answer that breaks off midway raises a TypeError.
      if (!PASSING.includes(error.status) && !(error instanceof TypeError)) throw error;
      showOutage();
      revision = -1;
      await pause(1500);
    }
  }
}

export async function download(path, name) {
  const url = URL.createObjectURL(await (await request(path)).blob());
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
