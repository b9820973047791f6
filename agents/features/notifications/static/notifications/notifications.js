// Refreshes the state of a delivery while it is pending.

import { fetchParts, updateParts } from "../daedalus/live.js";

const FIRST_LOOK_MS = 700;

function follow(afterMs) {
  if (!document.querySelector('[data-state="pending"]')) return;
  setTimeout(async () => {
    const parts = await fetchParts(location.pathname);
    if (parts) updateParts(parts);
    follow(afterMs * 1.2);
  }, afterMs);
}

// Reloading the page must not add the webhook once more.
history.replaceState(null, "", location.href);
follow(FIRST_LOOK_MS);
