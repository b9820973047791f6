// Keyboard shortcuts of the review. None of them approves or rejects.

import { openEditor } from "./comments.js";
import { goToUnchecked } from "./marks.js";
import { kept } from "../drafts/store.js";
import { review } from "./parts.js";

const switchedOff = kept("review:keys-off");
const find = (selector) => review().querySelector(selector);
const focusedRow = () => document.activeElement.closest(".review .row");

export function showHelp() {
  find(".keys input").checked = !switchedOff.read();
  find(".keys").showModal();
}

// Moves to another target, starting from the focus if it is in the diff, or else from the viewport.
function move(targets, step) {
  const here = document.activeElement;
  const fromFocus = here.closest(".review .file-frame");
  const wanted = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isBeyond = (each) =>
    fromFocus ? here.compareDocumentPosition(each) & wanted : each.getBoundingClientRect().top * step > 0;
  const next = step > 0 ? targets.find(isBeyond) : targets.findLast(isBeyond);
  if (!next) return;
  if (next.matches(".row")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: next.matches(".row") ? "nearest" : "start" });
}

const files = () => [...review().querySelectorAll(".file > summary")];
const rows = () => [...review().querySelectorAll(".file[open] .row:not(.hunk, .remark)")];

function changes() {
  const isChanged = (row) => row?.matches(".added, .removed");
  const lineOf = (row) => row?.closest(".halves") ?? row;
  return rows().filter((row, index, all) => {
    const before = all[index - 1];
    const follows = isChanged(before) && !lineOf(row).previousElementSibling?.matches(".hunk, .mark");
    return isChanged(row) && !follows;
  });
}

function currentFile() {
  const onScreen = (frame) => frame.getBoundingClientRect().bottom > innerHeight / 3;
  return document.activeElement.closest(".file-frame") ?? [...review().querySelectorAll(".file-frame")].find(onScreen);
}

// Opens the next or the previous change of the stack.
function openChange(step) {
  const rows = [...document.querySelectorAll("#changes li")];
  rows[rows.findIndex((row) => row.ariaCurrent) + step]?.querySelector("a").click();
}

const KEYS = {
  "]": () => openChange(1),
  "[": () => openChange(-1),
  j: () => move(files(), 1),
  k: () => move(files(), -1),
  n: () => move(changes(), 1),
  p: () => move(changes(), -1),
  u: goToUnchecked,
  ArrowDown: () => move(rows(), 1),
  ArrowUp: () => move(rows(), -1),
  c() {
    if (!focusedRow()) move(changes(), 1);
    if (focusedRow()) openEditor(focusedRow());
  },
  v() {
    const file = currentFile();
    file?.querySelector("summary").focus({ preventScroll: true });
    file?.querySelector(".viewed input").click();
  },
  s: () => find("#layout > :not([aria-current])")?.click(),
  i: () => find("#scope > :not([aria-current])")?.click(),
  e() {
    find(".message-editor")?.setAttribute("open", "");
    find(".message-editor textarea")?.focus();
  },
  r: () => find(".decision textarea")?.focus(),
  A: () => find(".decision .approve")?.focus(),
  "?": showHelp,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const opensChange = key === "]" || key === "["; // These also work beside the diff of all changes.
  if (!(review() || opensChange) || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches('textarea, select, input:not([type="checkbox"])') || target.isContentEditable) {
    if (key === "Escape" && review()?.contains(target)) target.blur();
    return;
  }
  if (!Object.hasOwn(KEYS, key) || switchedOff.read() || document.querySelector("dialog[open]")) return;
  if ((key.startsWith("Arrow") && !(focusedRow() || target.matches(".mark"))) || (key === "A" && !event.shiftKey)) return;
  event.preventDefault();
  KEYS[key]();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".keys input")) switchedOff.write(!target.checked);
});
