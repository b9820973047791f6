// Keeps a review queue current. The socket only says that some task has changed.

import { fetchParts, SignedOut, updateParts } from "./live.js";

const RETRY_MS = 3000;

let refreshed = Promise.resolve();
let signedOut = false;

async function refresh() {
  try {
    const parts = await fetchParts(location.href);
    if (parts) updateParts(parts);
  } catch (error) {
    if (!(error instanceof SignedOut)) throw error;
    signedOut = true;
    document.getElementById("queue").textContent = "You are signed out. Reload the page to sign in.";
  }
}

// One request at a time, so that an older answer never lands on a newer one.
function refreshInTurn() {
  refreshed = refreshed.then(() => document.hidden || signedOut || refresh());
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/inbox`);
  socket.onmessage = refreshInTurn;
  socket.onclose = () => {
    refreshInTurn(); // A socket never says why it was refused. A plain request does.
    if (!signedOut) setTimeout(connect, RETRY_MS);
  };
}

document.addEventListener("visibilitychange", refreshInTurn);
connect();
