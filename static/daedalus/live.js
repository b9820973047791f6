// Swaps in the server's newer version of each element that is marked data-live.

import { checkAccess, hasAccess, isRefusal } from "./access.js";
import { showLocalTimes } from "./times.js";

const FIRST_RETRY_MS = 250;
export const SLOWEST_RETRY_MS = 5000;

// A worker that dies or starts sends no event, so a page with a task under way looks now and then.
export const WORKER_CHECK_MS = 20000;

const LONGEST_PRESS_MS = 2000;

const REFUSED = 4403; // The close code for a reader who has lost access.

// A button that is swapped between press and release gets no click, so new parts wait for that.
let pressEnded;
let endPress;

function beginPress() {
  pressEnded = new Promise((resolve) => (endPress = resolve));
  setTimeout(endPress, LONGEST_PRESS_MS);
}

document.addEventListener("pointerdown", ({ button }) => button === 0 && beginPress());
document.addEventListener("keydown", ({ key, target }) => {
  if (key === " " && target.matches("button")) beginPress();
});
for (const end of ["click", "pointercancel"]) {
  document.addEventListener(end, () => endPress && setTimeout(endPress));
}

// Fetches the parts that `url` renders. Returns null if the server refuses, or cannot be reached.
export async function fetchParts(url) {
  const response = hasAccess ? await fetch(url).catch(() => null) : null;
  if (response && isRefusal(response)) {
    await checkAccess();
    return null;
  }
  const html = response?.ok ? await response.text().catch(() => null) : null;
  if (html === null) return null;
  const template = document.createElement("template");
  template.innerHTML = html;
  showLocalTimes(template.content);
  await pressEnded;
  return template.content;
}

export function updateParts(parts) {
  for (const fresh of parts.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    if (!shown) continue;
    for (const unfolded of shown.querySelectorAll("details[id][open]")) {
      fresh.querySelector(`#${unfolded.id}`)?.setAttribute("open", "");
    }
    if (fresh.isEqualNode(shown)) continue;
    const focused = shown.contains(document.activeElement) && document.activeElement.id;
    shown.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

// A function that runs `job` one at a time, so that an older answer never lands on a newer one.
export function oneAtATime(job) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}

// Reconnects a socket for as long as the reader has access. `closed` is told if the outage is long.
export function keepConnected(path, handlers, retryMs = FIRST_RETRY_MS) {
  const { opened, received, closed, ended } = handlers;
  if (!hasAccess) return ended?.();
  const url = new URL(path(), location);
  url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
  const socket = new WebSocket(url);
  socket.onopen = () => opened?.();
  socket.onmessage = ({ data }) => {
    retryMs = FIRST_RETRY_MS; // Not on opening: a faulty server may accept and then close.
    received(JSON.parse(data));
  };
  socket.onclose = async ({ code }) => {
    const isLong = retryMs === SLOWEST_RETRY_MS;
    if (code === REFUSED || isLong) await checkAccess();
    if (!hasAccess) return ended?.();
    closed?.(isLong);
    const slower = Math.min(retryMs * 2, SLOWEST_RETRY_MS);
    setTimeout(keepConnected, retryMs, path, handlers, slower);
  };
}
