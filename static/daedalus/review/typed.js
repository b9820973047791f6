// Keeps what is typed and not yet sent, through a reload and through a swap for a newer round.

import { kept, review } from "./parts.js";

const memory = () => kept(sessionStorage, `${document.querySelector("[data-memory]").dataset.memory}:unsent`);
const stackRows = () => [...document.querySelectorAll("#changes li")];

// `rounds` has the unsent input of each approval, and `leftOver` that of rounds which have closed.
const unsent = () => ({ rounds: {}, leftOver: [], ...memory().read() });

function changeUnsent(change) {
  const state = unsent();
  change(state);
  memory().write(state);
}

// The unsent input of the approval that is shown. `editors` are open line comments.
export function typed() {
  return { fields: {}, sent: [], editors: {}, ...unsent().rounds[review().dataset.approval] };
}

export function changeTyped(change) {
  const round = typed();
  change(round);
  changeUnsent(({ rounds }) => (rounds[review().dataset.approval] = round));
}

function textsOf({ fields, sent, editors }) {
  const onLines = Object.values(editors).filter(({ text }) => text.trim());
  return [
    ...Object.keys(fields).flatMap((name) => (sent.includes(name) ? [] : fields[name])),
    ...onLines.map(({ path, line, text }) => `${decodeURIComponent(path)}:${line}: ${text}`),
  ];
}

export function restoreTyped() {
  const { approval } = review().dataset;
  const isOpen = Boolean(review().querySelector("form.decision"));
  const open = [isOpen && approval, ...stackRows().map((row) => row.dataset.change)];
  const notice = review().querySelector(".left-over");
  const fields = [...review().querySelectorAll(".decision textarea")];
  // The user is only viewing an old approval.
  if (!isOpen && !unsent().rounds[approval]) return;
  changeUnsent(({ rounds, leftOver }) => {
    for (const id of isOpen ? Object.keys(rounds) : [approval]) {
      rounds[id].sent = open.includes(id) ? [] : rounds[id].sent; // An open round's decision never arrived.
      if (open.includes(id)) continue;
      leftOver.push(...textsOf(rounds[id]).filter((text) => !fields.some(({ value }) => value.includes(text))));
      delete rounds[id];
    }
  });
  for (const field of fields) {
    field.value = typed().fields[field.name] ?? field.value;
    if (field.name === "message" && field.value !== field.dataset.original) showMessage(field);
  }
  if (!notice) return;
  notice.hidden = !unsent().leftOver.length;
  notice.querySelector("pre").textContent = unsent().leftOver.join("\n\n");
}

export function dismissLeftOver() {
  changeUnsent((state) => (state.leftOver = []));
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

// A form sends only its own change's words, so it may not approve another change that has some.
document.addEventListener(
  "submit",
  (event) => {
    if (event.submitter?.name !== "trees") return;
    const { rounds } = unsent();
    const approved = stackRows().slice(0, event.submitter.value.split(" ").length);
    const row = approved.find(({ ariaCurrent, dataset }) => {
      return !ariaCurrent && rounds[dataset.change] && textsOf(rounds[dataset.change]).length;
    });
    if (!row) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const notice = document.getElementById("unsent-elsewhere");
    const { href, text } = row.querySelector("a");
    Object.assign(notice.querySelector("a"), { href, text });
    notice.hidden = false;
    notice.querySelector("a").focus();
  },
  true,
);

// In the capturing phase, so that a decision held back here does not count as a first click.
document.addEventListener(
  "submit",
  (event) => {
    if (!event.target.matches(".review .decision")) return;
    const unsaved = [...review().querySelectorAll(".line-editor")].find(({ text }) => text.value.trim());
    if (!unsaved) {
      const sent = event.submitter?.matches('[value="approve"], [name="trees"]') ? ["comment", "message"] : ["comment"];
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
