// The live task page. The socket brings timeline lines and the reply that is being written, and
// says when the rest has changed.

import { fetchParts, SignedOut, updateParts } from "./live.js";
import { showLocalTimes } from "./times.js";

const FIRST_RETRY_MS = 250;
const SLOWEST_RETRY_MS = 5000;
const NEAR_THE_END_PX = 40;

const timeline = document.getElementById("timeline");
const events = timeline.querySelector(".events");
const draftLine = document.getElementById("draft");
const connection = document.getElementById("connection");
const outdated = document.getElementById("outdated");
const steering = document.getElementById("steering");

let lastSeq = Number(timeline.dataset.after);
let retryMs = FIRST_RETRY_MS;
let signedOut = false;
let arrived = [];
let refreshing = false;
let refreshAgain = false;

function connect() {
  const url = new URL(`/ws?task=${timeline.dataset.task}&after=${lastSeq}&drafts=1`, location);
  url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
  const socket = new WebSocket(url);
  socket.onopen = () => {
    retryMs = FIRST_RETRY_MS;
    connection.textContent = "Live";
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "status") {
      refresh();
    } else if (message.type === "draft") {
      showDraft(message.draft);
    } else if (message.type === "log" && message.seq > lastSeq) {
      lastSeq = message.seq;
      if (arrived.push(message) === 1) setTimeout(showArrived);
    }
  };
  socket.onclose = () => {
    showDraft(null);
    if (signedOut) return;
    connection.textContent = "Reconnecting…";
    // A socket never says why it was refused. A plain request does.
    if (retryMs === SLOWEST_RETRY_MS) refresh();
    setTimeout(connect, retryMs);
    retryMs = Math.min(retryMs * 2, SLOWEST_RETRY_MS);
  };
}

function showArrived() {
  followingTheEnd(() => {
    for (const message of arrived) draftLine.before(timelineLine(message));
  });
  arrived = [];
}

function showDraft(draft) {
  followingTheEnd(() => {
    draftLine.hidden = !draft;
    draftLine.querySelector(".doing").textContent = draft?.thinking ? "thinking…" : "writing…";
    draftLine.querySelector(".actor").textContent = draft?.actor ?? "";
    draftLine.querySelector(".words").textContent = draft?.text.trim() ?? "";
    draftLine.querySelector(".tool").textContent = draft?.tool ? `Calling ${draft.tool}` : "";
  });
}

// Someone who has scrolled up to read stays where they are.
function followingTheEnd(change) {
  const following = events.scrollHeight - events.scrollTop - events.clientHeight < NEAR_THE_END_PX;
  change();
  if (following) events.scrollTop = events.scrollHeight;
}

function timelineLine({ seq, time, level, kind, actor, message }) {
  const line = timeline.querySelector("template").content.firstElementChild.cloneNode(true);
  const [first, ...rest] = message.split("\n");
  const detail = rest.join("\n").replace(/^\n+|\n+$/g, "");
  Object.assign(line.dataset, { seq, kind, level });
  line.querySelector("time").dateTime = time;
  line.querySelector(".actor").textContent = actor.replaceAll("_", " ");
  line.querySelector("pre").textContent = detail;
  line.querySelector(detail ? "p" : "details").remove();
  line.querySelector("summary, p").textContent = first;
  showLocalTimes(line);
  return line;
}

// One request at a time, so that an older answer never lands on a newer one.
async function refresh() {
  refreshAgain = true;
  if (refreshing) return;
  refreshing = true;
  try {
    while (refreshAgain) {
      refreshAgain = false;
      const query = new URLSearchParams({ panel: panel().dataset.name });
      const parts = await fetchParts(`${timeline.dataset.source}?${query}`);
      if (parts) show(parts);
      else setTimeout(refresh, SLOWEST_RETRY_MS);
    }
  } catch (error) {
    if (!(error instanceof SignedOut)) throw error;
    signedOut = true;
    connection.textContent = "Signed out. Reload the page to sign in.";
  } finally {
    refreshing = false;
  }
}

function panel() {
  return document.getElementById("panel");
}

function show(parts) {
  const fresh = parts.getElementById("panel");
  const top = timeline.getBoundingClientRect().top;
  const atTheTimeline = (scrollY > 0 && top < innerHeight) || steering?.value;
  updateParts(parts);
  document.title = document.getElementById("task-head").dataset.title;
  if (fresh) showPanel(fresh);
  if (atTheTimeline) scrollBy(0, timeline.getBoundingClientRect().top - top);
}

function showPanel(fresh) {
  if ("frozen" in panel().dataset) return;
  if (isInUse(panel())) {
    freeze(panel());
    return;
  }
  if (panel().querySelector("[data-approval]")) document.getElementById("replaced").hidden = false;
  panel().replaceWith(fresh);
}

function isInUse(shown) {
  const reading = shown.querySelector("[data-approval]") && scrollY > 0;
  return reading || shown.querySelector("textarea")?.value || shown.matches(":focus-within");
}

// The panel stays, with what was typed in it, until the person asks for the new one.
function freeze(shown) {
  shown.dataset.frozen = "";
  for (const button of shown.querySelectorAll("button")) button.disabled = true;
  outdated.hidden = false;
}

outdated.querySelector("button").addEventListener("click", async () => {
  const parts = await fetchParts(timeline.dataset.source);
  if (!parts) return;
  const typed = panel().querySelector("textarea")?.value;
  panel().replaceWith(parts.getElementById("panel"));
  const box = panel().querySelector("textarea") ?? steering;
  if (typed) box.value = [box.value, typed].filter(Boolean).join("\n\n");
  outdated.hidden = true;
  scrollTo(0, 0);
  refresh();
});

// Sending one form loads the page anew, which must not cost a message that is half written.
if (steering) {
  const draft = `steering:${timeline.dataset.task}`;
  steering.value ||= sessionStorage.getItem(draft) ?? "";
  steering.addEventListener("input", () => sessionStorage.setItem(draft, steering.value));
  steering.form.addEventListener("submit", () => sessionStorage.removeItem(draft));
}

events.scrollTop = events.scrollHeight;
connect();
