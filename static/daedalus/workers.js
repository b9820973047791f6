// Keeps the workers' page current, and says so when it cannot.

import { hasAccess } from "./access.js";
import { fetchParts, oneAtATime, updateParts } from "./live.js";

const REFRESH_MS = 5000; // As often as a worker reports.

function warn(sentence) {
  const notice = document.getElementById("out-of-date");
  if (notice.textContent !== sentence) notice.textContent = sentence;
  notice.hidden = !sentence;
}

const refresh = oneAtATime(async () => {
  if (document.hidden) return;
  const parts = await fetchParts(location.pathname);
  if (parts) updateParts(parts);
  warn(parts || !hasAccess ? "" : "The server or its database does not answer, so these figures are old.");
});

setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
