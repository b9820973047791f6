// A task's timeline: its latest lines, with runs of tool calls folded, and earlier ones on request.

import { fetchParts } from "./live.js";
import { showLocalTimes } from "./times.js";

const NEAR_THE_END_PX = 40;
const MOST_LINES = 1500;
const CALLS = ["tool", "command"];

const timeline = document.getElementById("timeline");
const events = timeline.querySelector(".events");
const [blankLine, blankFold] = timeline.querySelector("template").content.children;
const draftLine = document.getElementById("draft");
const outputLine = document.getElementById("output");
const earlier = document.getElementById("earlier");
const lines = events.getElementsByClassName("event");

let last = Number(timeline.dataset.after);
let arrived = [];

export const lastSeq = () => last;

export function addLine(message) {
  if (message.seq <= last) return;
  last = message.seq;
  if (arrived.push(message) === 1) setTimeout(showArrived);
}

export function showDraft(draft) {
  followingTheEnd(() => {
    draftLine.hidden = !draft;
    draftLine.querySelector(".doing").textContent = draft?.thinking ? "thinking…" : "writing…";
    draftLine.querySelector(".actor").textContent = draft?.actor ?? "";
    draftLine.querySelector(".words").textContent = draft?.text.trim() ?? "";
    draftLine.querySelector(".tool").textContent = draft?.tool ? `Calling ${draft.tool}` : "";
  });
}

export function showOutput(output) {
  const printed = outputLine.querySelector("pre");
  followingTheEnd(() => {
    outputLine.hidden = !output;
    outputLine.querySelector(".actor").textContent = output?.actor ?? "";
    outputLine.querySelector(".tool").textContent = output ? `$ ${output.command}` : "";
    followingTheEnd(() => {
      printed.textContent = output?.text ?? "";
      printed.hidden = !output?.text;
    }, printed);
  });
}

function showArrived() {
  followingTheEnd((following) => {
    let shown = Number(lines[lines.length - 1]?.dataset.seq ?? 0);
    for (const message of arrived) {
      // After a long absence the socket skips ahead, and what is shown must have no hole.
      if (message.seq > shown + 1) while (events.firstElementChild !== draftLine) events.firstElementChild.remove();
      place(lineOf(message), draftLine);
      shown = message.seq;
    }
    if (following) dropOldest();
  });
  arrived = [];
  offerEarlier();
}

function dropOldest() {
  const surplus = [...lines].slice(0, -MOST_LINES);
  for (const line of surplus) {
    const fold = line.closest(".fold");
    line.remove();
    if (fold && !fold.querySelector(".event")) fold.remove();
  }
}

// Someone who has scrolled up to read stays where they are.
function followingTheEnd(change, box = events) {
  const following = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
  change(following);
  if (following) box.scrollTop = box.scrollHeight;
}

function lineOf({ seq, time, level, kind, actor, message }) {
  const line = blankLine.cloneNode(true);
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

const actorOf = (line) => line.querySelector(".actor").textContent;
const isCall = (line) => CALLS.includes(line.dataset.kind);
const isCallCheckpoint = (line) => line?.dataset.kind === "checkpoint" && /\bBefore /.test(line.textContent);

// Puts `line` before `end`. A call joins the same agent's calls before it, with their checkpoints.
function place(line, end) {
  end.before(line);
  if (!isCall(line)) return;
  const [head, ...joining] = [...runBefore(line), line];
  if (!joining.length) return;
  const fold = head.matches(".fold") ? head : newFold(head, actorOf(line));
  fold.querySelector("ol").append(...joining);
  count(fold, line);
}

// Returns the fold or single call that `line` continues, with the checkpoints since, if any.
function runBefore(line) {
  const run = [];
  let previous = line.previousElementSibling;
  for (; isCallCheckpoint(previous); previous = previous.previousElementSibling) run.unshift(previous);
  const continues = previous && (previous.matches(".fold") || isCall(previous)) && actorOf(previous) === actorOf(line);
  return continues ? [previous, ...run] : [];
}

function newFold(call, actor) {
  const fold = blankFold.cloneNode(true);
  const before = isCallCheckpoint(call.previousElementSibling) ? [call.previousElementSibling] : [];
  fold.querySelector("time").replaceWith(call.querySelector("time").cloneNode(true));
  fold.querySelector(".actor").textContent = actor;
  // A call that someone is reading must not vanish.
  fold.querySelector("details").open = Boolean(call.querySelector("details[open]"));
  Object.assign(fold.dataset, { calls: 0, failed: 0 });
  call.before(fold);
  fold.querySelector("ol").append(...before, call);
  count(fold, call);
  return fold;
}

function count(fold, call) {
  const tally = fold.dataset;
  tally.calls++;
  if (call.dataset.level !== "info") tally.failed++;
  const failed = Number(tally.failed) ? `, ${tally.failed} failed` : "";
  fold.querySelector("strong").textContent = `${tally.calls} tool calls${failed}`;
  fold.querySelector("code").textContent = call.querySelector("summary, p").textContent;
}

function folded(loose) {
  const list = document.createElement("ol");
  const end = list.appendChild(document.createElement("li"));
  for (const line of [...loose]) place(line, end);
  end.remove();
  return list.children;
}

const firstSeq = () => Number(lines[0]?.dataset.seq ?? 1);

function offerEarlier() {
  earlier.hidden = firstSeq() === 1;
  earlier.search = `?before=${firstSeq()}`;
  earlier.querySelector("span").textContent = (firstSeq() - 1).toLocaleString("en");
}

earlier.addEventListener("click", async (event) => {
  event.preventDefault();
  const before = firstSeq();
  const parts = await fetchParts(`${timeline.dataset.earlier}?before=${before}`);
  if (!parts || before !== firstSeq()) return;
  const height = events.scrollHeight;
  events.prepend(...folded(parts.children));
  // Scroll so that the end of the newly loaded lines is in view.
  events.scrollTop = events.scrollHeight - height - events.clientHeight / 2;
  offerEarlier();
  if (earlier.hidden) events.focus({ preventScroll: true });
});

events.prepend(...folded(lines));
events.scrollTop = events.scrollHeight;
