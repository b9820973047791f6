// Keeps what is typed and not yet sent, through a reload and through a swap for a newer round.

import { kept, review } from "./parts.js";

const memory = () => kept(sessionStorage, `${review().dataset.memory}:typed`);

// The unsent input. `editors` are open line comments, and `leftOver` is from a closed round.
export function typed() {
  return { approval: review().dataset.approval, fields: {}, sent: [], editors: {}, leftOver: [], ...memory().read() };
}

export function changeTyped(change) {
  const state = typed();
  change(state);
  memory().write(state);
}

export function restoreTyped() {
  const { approval, state: status } = review().dataset;
  // The user is only viewing an old approval.
  if (status !== "pending" && typed().approval !== approval) return;
  const notice = review().querySelector(".left-over");
  const fields = [...review().querySelectorAll(".decision textarea")];
  changeTyped((state) => {
    if (state.approval !== approval || status !== "pending") {
      for (const name of state.sent) delete state.fields[name];
      const onLines = Object.values(state.editors).filter(({ text }) => text.trim());
      state.leftOver.push(
        ...Object.values(state.fields).filter((text) => !fields.some(({ value }) => value.includes(text))),
        ...onLines.map(({ path, line, text }) => `${decodeURIComponent(path)}:${line}: ${text}`),
      );
      Object.assign(state, { approval, fields: {}, editors: {} });
    }
    state.sent = []; // If the round is still open, the decision never arrived.
  });
  const state = typed();
  for (const field of fields) {
    if (state.fields[field.name]) field.value = state.fields[field.name];
    if (field.name === "message" && field.value !== field.dataset.original) showMessage(field);
  }
  if (!notice) return;
  notice.hidden = !state.leftOver.length;
  notice.querySelector("pre").textContent = state.leftOver.join("\n\n");
}

export function dismissLeftOver() {
  changeTyped((state) => (state.leftOver = []));
  review().querySelector(".left-over").hidden = true;
}

// Keeps the summary equal to the commit message that Approve would use.
function showMessage(field) {
  field.closest("details").open = true;
  review().querySelector(".commit-message").textContent = field.value.trim();
}

document.addEventListener("input", ({ target }) => {
  if (!target.matches(".review .decision textarea")) return;
  changeTyped(({ fields }) => {
    if (target.value.trim() && target.value !== target.dataset.original) fields[target.name] = target.value;
    else delete fields[target.name];
  });
  if (target.name === "message") showMessage(target);
});

// In the capturing phase, so that a decision held back here does not count as a first click.
document.addEventListener(
  "submit",
  (event) => {
    if (!event.target.matches(".review .decision")) return;
    const unsaved = [...review().querySelectorAll(".line-editor")].find(({ text }) => text.value.trim());
    if (!unsaved) {
      const sent = event.submitter?.value === "approve" ? ["comment", "message"] : ["comment"];
      changeTyped((state) => (state.sent = sent));
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    unsaved.closest("details").open = true;
    showProblem(unsaved, "Save or cancel this comment before you decide.");
  },
  true,
);

export function showProblem(editor, sentence) {
  Object.assign(editor.querySelector(".problem"), { textContent: sentence, hidden: false });
  editor.text.focus();
}
