// Keeps the task list current, and filters it as the person types.

import { watchInbox } from "./inbox.js";
import { fetchParts, oneAtATime, updateParts, WORKER_CHECK_MS } from "./live.js";

const TYPING_PAUSE_MS = 200;

const list = () => document.getElementById("task-list");
const filters = document.getElementById("filters");

let source = list().dataset.source;
let typing;

const refresh = oneAtATime(async () => {
  const parts = document.hidden ? null : await fetchParts(source);
  if (parts) updateParts(parts);
});

function filter() {
  const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  source = `${source.split("?")[0]}?${query}`;
  refresh();
}

if (filters) {
  filters.querySelector("button").hidden = true;
  filters.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(filter, TYPING_PAUSE_MS);
  });
  // Submitting would reload the page and lose a half-written task.
  filters.addEventListener("submit", (event) => event.preventDefault());
}

// The picker's branches and tags are those of the chosen repository.
const base = document.getElementById("base");
base?.addEventListener("focus", async () => {
  const query = new URLSearchParams({ repo: base.form.elements.repo?.value ?? "" });
  base.list.replaceChildren();
  const parts = await fetchParts(`${base.dataset.source}?${query}`);
  base.list.replaceChildren(...(parts?.getElementById("bases")?.children ?? []));
});

document.addEventListener("visibilitychange", refresh);
setInterval(() => list().querySelector(".badge.running") && refresh(), WORKER_CHECK_MS);
watchInbox({
  changed: refresh,
  closed(forLong) {
    if (forLong) refresh(); // Also what keeps the list current behind a proxy that bars sockets.
  },
});
