// What every page does. Links and forms all work without it.

import "./attach.js";
import "./drafts.js";
import { showLocalTimes } from "./times.js";

const DOUBLE_CLICK_MS = 1500;
const lastSent = new WeakMap();

showLocalTimes(document);

// A page that answered a post becomes a plain one, so Back and a reload neither fail nor post again.
history.replaceState(history.state, "", location.href);

// The navigation marks the part of the site that this page belongs to. The tasks are at "/".
const path = location.pathname
  .replace(/^\/(tasks|approvals)\/.*/, "/")
  .replace(/^\/(people|notifications)\//, "/account/");
[...document.querySelectorAll(".top a:not(.brand)")]
  .find(({ pathname }) => (pathname === "/" ? path === "/" : path.startsWith(pathname)))
  ?.setAttribute("aria-current", "true");

const current = document.querySelector(".checkpoints [aria-current]");
if (current) {
  const list = current.closest("ol");
  list.scrollTop = current.parentElement.offsetTop - list.clientHeight / 2;
}

document.addEventListener("submit", (event) => {
  if (event.timeStamp - (lastSent.get(event.target) ?? -Infinity) < DOUBLE_CLICK_MS) {
    event.preventDefault();
  } else {
    lastSent.set(event.target, event.timeStamp);
  }
});

// A form that was refused where it stands may be sent again at once.
document.addEventListener("refused", ({ target }) => lastSent.delete(target));

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.closest("form[data-quick-send]")?.requestSubmit();
  }
});
