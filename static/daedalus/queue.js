// Keeps a review queue current.

import { watchInbox } from "./inbox.js";
import { fetchParts, oneAtATime, updateParts } from "./live.js";

const refresh = oneAtATime(async () => {
  const parts = document.hidden ? null : await fetchParts(location.href);
  if (parts) updateParts(parts);
});

document.addEventListener("visibilitychange", refresh);
watchInbox({ changed: refresh, closed: (forLong) => forLong && refresh() });
