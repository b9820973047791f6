// The review. A live page may swap it at any time, so every listener is on the document.

import { kept } from "./drafts/store.js";
import { fetchParts } from "./live.js";
import { commentActions, openEditor, placeComments, restoreEditors } from "./review/comments.js";
import "./review/decision.js";
import { showHelp } from "./review/keys.js";
import { followMarks, goToUnchecked, placeMarks } from "./review/marks.js";
import { review } from "./review/parts.js";

const MOST_VIEWED_MARKS = 2000;

let mounted = null;
let latestView = 0;

function mount() {
  if (review() === mounted) return;
  mounted = review();
  if (!mounted) return;
  showDiff();
  followMarks();
}

function showDiff() {
  const viewed = viewedMarks();
  for (const frame of review().querySelectorAll(".file-frame")) {
    if (viewed.has(frame.dataset.fingerprint)) showViewed(frame, true);
  }
  countViewed();
  placeMarks();
  placeComments();
  restoreEditors();
}

// "Viewed" marks are keyed by a file's change, so they last until that change differs.
function viewedMarks() {
  return new Set(kept(`${review().dataset.memory}:viewed`).read() ?? []);
}

function markViewed(frame, isViewed) {
  const viewed = viewedMarks();
  viewed[isViewed ? "add" : "delete"](frame.dataset.fingerprint);
  kept(`${review().dataset.memory}:viewed`).write([...viewed].slice(-MOST_VIEWED_MARKS));
  showViewed(frame, isViewed);
  countViewed();
  frame.scrollIntoView({ block: "nearest" });
}

function showViewed(frame, isViewed) {
  frame.querySelector(".viewed input").checked = isViewed;
  frame.querySelector(".file").open = !isViewed;
  const listed = `.file-list [data-fingerprint="${frame.dataset.fingerprint}"]`;
  review().querySelector(listed)?.classList.toggle("is-viewed", isViewed);
}

function countViewed() {
  const count = review().querySelector(".viewed-count");
  if (count) count.textContent = review().querySelectorAll(".viewed :checked").length;
}

// Fetches a diff. On failure, shows an error and returns null.
async function fetchDiff(link) {
  link.ariaBusy = "true";
  const parts = await fetchParts(link.href);
  link.ariaBusy = null;
  if (!link.isConnected) return null;
  const diff = parts?.querySelector(".diff");
  const problem = review().querySelector(".diff-problem");
  problem.hidden = Boolean(diff);
  if (!diff) {
    const again = Object.assign(document.createElement("a"), { href: link.href, text: "See why" });
    problem.replaceChildren("That could not be loaded. ", again);
    problem.scrollIntoView({ block: "center" });
  }
  return diff;
}

async function showView(link) {
  const asked = ++latestView;
  const diff = await fetchDiff(link);
  if (!diff || asked !== latestView) return;
  review().querySelector(".diff").replaceWith(diff);
  showDiff();
  document.getElementById(link.id).focus({ preventScroll: true });
}

async function loadMore(link) {
  if (link.ariaBusy) return;
  const diff = await fetchDiff(link);
  if (!diff) return;
  const more = link.closest(".more");
  const rest = diff.querySelectorAll(".file > :is(.rows, .more)");
  more.replaceWith(...rest);
  rest[0].tabIndex = -1;
  rest[0].focus({ preventScroll: true });
  const unloaded = [...review().querySelectorAll(".more")];
  const left = unloaded.reduce((sum, each) => sum + Number(each.dataset.left), 0);
  const notice = review().querySelector(".not-loaded");
  notice.hidden = !left;
  notice.querySelector("strong").textContent = left.toLocaleString("en");
  placeMarks();
  placeComments();
  restoreEditors();
}

const ACTIONS = {
  view: showView,
  more: loadMore,
  help: showHelp,
  unchecked: goToUnchecked,
  ...commentActions,
};

document.addEventListener("click", (event) => {
  if (!review()?.contains(event.target) || event.ctrlKey || event.metaKey) return;
  const control = event.target.closest("[data-do]");
  const toFile = event.target.closest('a[href^="#file-"]');
  if (control) {
    event.preventDefault();
    ACTIONS[control.dataset.do](control);
  } else if (event.target.matches(".row > span")) {
    openEditor(event.target.parentElement);
  } else if (toFile) {
    goToFile(event, toFile);
  } else if (event.target.closest(".drafts-note a")) {
    review().querySelector(".this-round").open = true;
  }
});

// Goes to a file. The summary lists all files, so this may have to load the full diff first.
async function goToFile(event, link) {
  if (link.closest(".files") && review().querySelector(".diff").dataset.since) {
    event.preventDefault();
    await showView(document.getElementById("scope-all"));
    document.querySelector(link.hash)?.scrollIntoView();
  }
  document.querySelector(link.hash)?.setAttribute("open", "");
}

document.addEventListener("change", ({ target }) => {
  if (target.matches(".viewed input")) markViewed(target.closest(".file-frame"), target.checked);
});

new MutationObserver(mount).observe(document.body, { childList: true, subtree: true });
mount();
