// Comments on lines. The server lists them all, and each is also shown under its line.

import { discard, restore } from "../drafts.js";
import { allDrafts } from "../drafts/store.js";
import { showLocalTimes } from "../times.js";
import { placeOf, review, rowAt } from "./parts.js";

const keyOf = ({ id, path, side, line }) => id ?? `${path} ${side} ${line}`;
const since = () => review().querySelector(".diff")?.dataset.since;
const template = () => review().querySelector(".editor-template")?.content.firstElementChild;

export function placeComments() {
  for (const shown of review().querySelectorAll(".thread > .line-comment")) shown.remove();
  for (const comment of review().querySelectorAll(".remarks .line-comment")) {
    const row = rowOf(comment);
    if (!row) continue;
    const thread = threadUnder(row);
    thread.insertBefore(comment.cloneNode(true), thread.querySelector(".line-editor"));
  }
}

function rowOf(comment) {
  const { round, path, side, line } = comment.dataset;
  if (round === review().dataset.approval) return rowInView({ path, side, line });
  // In the diff since the last review, that review's new side is the old side.
  if (since()) return round === since() && side === "new" && rowAt({ path, side: "old", line });
  const row = rowAt({ path, side, line });
  return row?.lastElementChild.textContent === comment.querySelector(".quoted").textContent && row;
}

// Finds a line's row. The diff since the last review has a different old side from the full diff.
function rowInView(place) {
  return since() && place.side === "old" ? null : rowAt(place);
}

function threadUnder(row) {
  const above = row.closest(".halves") ?? row;
  if (!above.nextElementSibling?.matches(".thread")) {
    above.after(Object.assign(document.createElement("div"), { className: "thread" }));
  }
  return above.nextElementSibling;
}

export function openEditor(row) {
  const place = placeOf(row);
  if (place && template() && rowInView(place)) showEditor({ ...place, text: "" }).text.focus();
}

export function restoreEditors() {
  const name = template()?.dataset.draft;
  for (const { form } of allDrafts().filter(({ form, isWords }) => name && isWords && form.startsWith(name))) {
    showEditor({ ...JSON.parse(form.slice(name.length)), text: "" });
  }
}

function showEditor(draft) {
  const key = keyOf(draft);
  const row = rowInView(draft);
  let editor = review().querySelector(`.line-editor[data-key="${CSS.escape(key)}"]`);
  if (!editor) {
    editor = document.importNode(template(), true);
    const { text, ...place } = draft;
    Object.assign(editor.dataset, { key, ...place });
    editor.dataset.draft += JSON.stringify(place, ["id", "path", "side", "line"]);
    editor.dataset.draftLabel = `${decodeURIComponent(draft.path)}:${draft.line}: `;
    editor.text.value = text;
    restore(editor);
    editor.text.ariaLabel = `Draft on ${draft.side} line ${draft.line} of ${decodeURIComponent(draft.path)}`;
  }
  // An editor whose line is not shown goes above the files, where it can still be saved.
  if (row) threadUnder(row).append(editor);
  else review().querySelector(".diff-columns").before(editor);
  row?.closest(".file").setAttribute("open", "");
  return editor;
}

function closeEditor(editor) {
  discard(editor);
  const row = rowInView(editor.dataset);
  editor.remove();
  if (row) Object.assign(row, { tabIndex: -1 }).focus();
}

// Posts a comment. Returns the error message, or "" on success.
async function send(id, fields) {
  const body = new URLSearchParams({ csrfmiddlewaretoken: template().querySelector("input").value, ...fields });
  const url = template().getAttribute("action") + (id ? `${id}/` : "");
  const asked = review();
  const response = await fetch(url, { method: "POST", body }).catch(() => null);
  if (!response) return "The server cannot be reached. Try again in a moment.";
  const text = await response.text();
  if (response.headers.get("Content-Type").startsWith("text/plain")) return text;
  if (!response.ok || response.redirected) return "That was not saved. Reload the page, which keeps your text.";
  if (review() === asked) showComments(text);
  return "";
}

function showComments(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  showLocalTimes(fresh);
  const shown = review().querySelector(".remarks");
  const folds = shown.querySelectorAll("details");
  fresh.querySelectorAll("details").forEach((each, index) => (each.open = folds[index]?.open ?? each.open));
  shown.replaceWith(fresh);
  placeComments();
  const note = review().querySelector(".drafts-note");
  if (!note) return;
  const count = review().querySelectorAll(".this-round .line-comment").length;
  note.hidden = !count;
  note.querySelector("span").textContent = count;
}

export const commentActions = {
  cancel: (button) => closeEditor(button.form),
  edit(button) {
    const { id, path, side, line } = button.closest(".line-comment").dataset;
    showEditor({ id, path, side, line, text: button.dataset.text }).text.focus();
  },
  async delete(button) {
    const comment = button.closest(".line-comment");
    const problem = await send(comment.dataset.id, { delete: "" });
    if (!problem) return;
    comment.append(Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent: problem }));
  },
};

export function showProblem(editor, sentence) {
  Object.assign(editor.querySelector(".problem"), { textContent: sentence, hidden: false });
  editor.text.focus();
}

document.addEventListener("submit", async (event) => {
  const editor = event.target.closest(".line-editor");
  if (!editor) return;
  event.preventDefault();
  if (editor.ariaBusy) return;
  editor.ariaBusy = "true";
  editor.text.readOnly = true;
  const { id, path, side, line } = editor.dataset;
  const problem = await send(id, { path, side, line, text: editor.text.value });
  editor.ariaBusy = null;
  editor.text.readOnly = false;
  if (problem) showProblem(editor, problem);
  else closeEditor(editor);
});
