// Keeps the figures current while a run goes on.

import { fetchParts, SignedOut, updateParts } from "../daedalus/live.js";

const PAUSE_MS = 3000;

async function refresh() {
  try {
    const parts = document.hidden ? null : await fetchParts(location.href);
    const goesOn = !parts || parts.querySelector("[data-goes-on]");
    if (parts) updateParts(parts);
    if (goesOn) setTimeout(refresh, PAUSE_MS);
  } catch (error) {
    if (!(error instanceof SignedOut)) throw error;
  }
}

if (document.querySelector("[data-goes-on]")) setTimeout(refresh, PAUSE_MS);
