// Keeps a review queue current.

import { watchInbox } from "./inbox.js";
import { fetchParts, oneAtATime, SignedOut, updateParts } from "./live.js";

let signedOut = false;

const refresh = oneAtATime(async () => {
  if (document.hidden || signedOut) return;
  try {
    const parts = await fetchParts(location.href);
    if (parts) updateParts(parts);
  } catch (error) {
    if (!(error instanceof SignedOut)) throw error;
    signedOut = true;
    document.getElementById("queue").textContent = "You are signed out. Reload the page to sign in.";
  }
});

// A socket never says why it was refused. A plain request does.
function closed(isDownLong) {
  if (isDownLong) refresh();
  return !signedOut;
}

document.addEventListener("visibilitychange", refresh);
watchInbox({ changed: refresh, closed });
