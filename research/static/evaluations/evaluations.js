// Keeps the figures current while a run goes on.

import { hasAccess } from "../daedalus/access.js";
import { fetchParts, updateParts } from "../daedalus/live.js";

const PAUSE_MS = 3000;

async function refresh() {
  const parts = document.hidden ? null : await fetchParts(location.href);
  const goesOn = parts ? parts.querySelector("[data-goes-on]") : hasAccess;
  if (parts) updateParts(parts);
  if (goesOn) setTimeout(refresh, PAUSE_MS);
}

if (document.querySelector("[data-goes-on]")) setTimeout(refresh, PAUSE_MS);
