// The live log beside an item of a queue. It also notices when the item is settled elsewhere.

import { keepConnected } from "./live.js";
import { showLocalTimes } from "./times.js";

const NEAR_THE_END_PX = 40;

const log = document.getElementById("log");
const lines = log.querySelector("ol");
const connection = log.querySelector("[role=status]");
let lastSeq = Number(log.dataset.after);

function showLine({ seq, time, actor, message }) {
  lastSeq = seq;
  const line = log.querySelector("template").content.firstElementChild.cloneNode(true);
  const [first, ...rest] = message.split("\n");
  line.querySelector("time").dateTime = time;
  line.querySelector(".by").textContent = actor.replaceAll("_", " ");
  line.querySelector("pre").textContent = rest.join("\n");
  line.querySelector(rest.length ? "p" : "details").remove();
  line.querySelector("summary, p").textContent = first;
  showLocalTimes(line);
  const following = lines.scrollHeight - lines.scrollTop - lines.clientHeight < NEAR_THE_END_PX;
  lines.append(line);
  if (following) lines.scrollTop = lines.scrollHeight;
}

// Shows the task's new status, and keeps the form with what was typed in it.
function showStatus({ phase_label, pending_approval, stack, question }) {
  document.getElementById("task-phase").textContent = phase_label;
  const form = document.querySelector("form.decision, form[data-question]");
  if (!form) return;
  const undecided = [pending_approval?.id, ...stack.map((change) => change.approval_id)];
  const isCurrent = form.matches(".decision")
    ? undecided.includes(Number(form.closest(".review").dataset.approval))
    : question !== null;
  if (isCurrent) return;
  for (const button of [...form.elements].filter((each) => each.matches("button"))) button.disabled = true;
  document.getElementById("moved-on").hidden = false;
}

lines.scrollTop = lines.scrollHeight;
keepConnected(() => `/ws?task=${log.dataset.task}&after=${lastSeq}`, {
  opened: () => (connection.textContent = "Live"),
  closed: () => (connection.textContent = "Reconnecting…"),
  ended: () => (connection.textContent = "Disconnected"),
  received(message) {
    if (message.type === "status") showStatus(message);
    else if (message.type === "log" && message.seq > lastSeq) showLine(message);
  },
});
