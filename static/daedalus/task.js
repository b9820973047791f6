// The live task page. The socket brings timeline lines and what is being written, and says when
// the rest has changed.

import { hasAccess } from "./access.js";
import { carryFiles, hasFiles, offerAttaching } from "./attach.js";
import "./copying.js";
import { setTitle, watchInbox } from "./inbox.js";
import {
  fetchParts,
  keepConnected,
  oneAtATime,
  SLOWEST_RETRY_MS,
  updateParts,
  WORKER_CHECK_MS,
} from "./live.js";
import { addLine, lastSeq, showDraft, showOutput } from "./timeline.js";

const timeline = document.getElementById("timeline");
const connection = document.getElementById("connection");
const outdated = document.getElementById("outdated");
const steering = document.getElementById("steering");
const showsThePast = "past" in timeline.dataset;
const change = new URLSearchParams(location.search).get("change") ?? "";

const refresh = oneAtATime(async () => {
  const query = new URLSearchParams({ panel: panel().dataset.name, change });
  const parts = await fetchParts(`${timeline.dataset.source}?${query}`);
  if (parts) show(parts);
  else if (hasAccess) setTimeout(refresh, SLOWEST_RETRY_MS);
});

setInterval(() => {
  if (!document.hidden && !document.getElementById("progress").hidden) refresh();
}, WORKER_CHECK_MS);

function socketPath() {
  const { task, pageSize } = timeline.dataset;
  return `/ws?task=${task}&drafts=1&output=1&tail=${pageSize}&after=${lastSeq()}`;
}

function received(message) {
  if (message.type === "status") refresh();
  else if (showsThePast) return;
  else if (message.type === "log") addLine(message);
  else if (message.type === "draft") showDraft(message.draft);
  else if (message.type === "output") showOutput(message.output);
}

function opened() {
  connection.textContent = showsThePast ? "" : "Live";
}

function closed(forLong) {
  showDraft(null);
  showOutput(null);
  connection.textContent = "Reconnecting…";
  if (forLong) refresh(); // What keeps the page current behind a proxy that bars sockets.
}

function ended() {
  closed(false);
  connection.textContent = "Disconnected";
}

function panel() {
  return document.getElementById("panel");
}

function show(parts) {
  const fresh = parts.getElementById("panel");
  const top = timeline.getBoundingClientRect().top;
  const atTheTimeline = (scrollY > 0 && top < innerHeight) || steering?.value;
  updateParts(parts);
  setTitle(document.getElementById("task-head").dataset.title);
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
  offerAttaching(fresh);
}

function isInUse(shown) {
  const reading = shown.querySelector("[data-approval]") && scrollY > 0;
  const edited = [...shown.querySelectorAll("textarea")].some((box) => box.value !== box.defaultValue);
  return reading || edited || hasFiles(shown) || shown.querySelector("textarea")?.value || shown.matches(":focus-within");
}

// Keeps an outdated panel, with what was typed in it, until the user asks for the new one.
function freeze(shown) {
  shown.dataset.frozen = "";
  for (const button of shown.querySelectorAll("button")) button.disabled = true;
  outdated.hidden = false;
}

outdated.querySelector("button").addEventListener("click", async () => {
  const parts = await fetchParts(`${timeline.dataset.source}?${new URLSearchParams({ change })}`);
  if (!parts) return;
  const old = panel();
  old.replaceWith(parts.getElementById("panel"));
  offerAttaching(panel());
  const box = panel().querySelector("textarea") ?? steering;
  carryFiles(old, box?.form);
  outdated.hidden = true;
  scrollTo(0, 0);
  refresh();
});

// A message answers only the question that was on the page when the message was begun.
steering?.addEventListener("beforeinput", () => {
  if (steering.value) return;
  steering.form.elements.question.value = panel().querySelector("[name=question]")?.value ?? "";
});

keepConnected(socketPath, { opened, received, closed, ended });
watchInbox();
