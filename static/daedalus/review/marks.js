// Which hunks the tests check. The evidence lists them all, and each is also marked in the diff.

import { hasAccess } from "../access.js";
import { fetchParts, updateParts } from "../live.js";
import { review } from "./parts.js";

const POLL_MS = 1500;

let isPolling = false;

// A label is there from the start and is one line high, so no line moves when its verdict comes.
export function placeMarks() {
  const hunks = Map.groupBy(review().querySelectorAll("#marks-hunks > li"), ({ dataset }) => dataset.path);
  for (const frame of hunks.size ? review().querySelectorAll(".file-frame") : []) {
    const own = hunks.get(frame.dataset.path);
    if (own) markFile(frame, own);
  }
}

function markFile(frame, hunks) {
  // The diff since the last review has a different old side from the full diff.
  const sides = review().querySelector(".diff").dataset.since ? ["new"] : ["old", "new"];
  const owners = new Map();
  for (const hunk of hunks) {
    for (const side of sides) {
      const [first, last] = hunk.dataset[side].split(" ").map(Number);
      for (let line = first; line && line <= last; line++) owners.set(`${side} ${line}`, hunk);
    }
  }
  const unlabelled = new Set(hunks);
  const labels = new Map([...frame.querySelectorAll(".mark")].map((label) => [label.dataset.hunk, label]));
  for (const row of frame.querySelectorAll(".row:is(.added, .removed)")) {
    const [side, cell] = row.matches(".added") ? ["new", 1] : ["old", 0];
    const hunk = owners.get(`${side} ${row.children[cell].textContent}`);
    if (!hunk) continue;
    row.dataset.verdict = hunk.dataset.verdict;
    if (!unlabelled.delete(hunk)) continue;
    const number = String(hunks.indexOf(hunk));
    fill(labels.get(number) ?? newLabel(row, number), hunk);
  }
}

function newLabel(row, number) {
  const label = Object.assign(document.createElement("p"), { className: "mark", tabIndex: -1 });
  label.dataset.hunk = number;
  (row.closest(".halves") ?? row).before(label);
  return label;
}

function fill(label, hunk) {
  const said = hunk.querySelector(".said");
  if (label.title === said.textContent) return;
  label.title = said.textContent;
  label.dataset.verdict = hunk.dataset.verdict;
  label.replaceChildren(said.cloneNode(true));
}

// Goes to the next unchecked hunk, and from the last to the first.
export function goToUnchecked() {
  const labels = [...review().querySelectorAll('.mark[data-verdict="unchecked"]')];
  const here = document.activeElement;
  const isBeyond = (label) =>
    here.closest(".review .file-frame")
      ? here.compareDocumentPosition(label) & Node.DOCUMENT_POSITION_FOLLOWING
      : label.getBoundingClientRect().top > 0;
  const next = labels.find(isBeyond) ?? labels[0];
  if (!next) {
    review().querySelector("#marks-list")?.setAttribute("open", ""); // Their lines may not be loaded.
    return;
  }
  next.closest(".file").open = true;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "center" });
}

// The page's other parts come by its socket, which leaves a review alone while it is being read.
export async function followMarks() {
  if (isPolling) return;
  isPolling = true;
  const source = () => review()?.querySelector("#marks")?.dataset.source;
  try {
    while (hasAccess && source()) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const asked = source();
      const parts = asked && !document.hidden && (await fetchParts(asked));
      if (parts && asked === source()) showMarks(parts);
    }
  } finally {
    isPolling = false;
  }
}

function showMarks(parts) {
  const { scrollTop } = document.getElementById("marks-hunks");
  updateParts(parts);
  document.getElementById("marks-hunks").scrollTop = scrollTop;
  placeMarks();
}
