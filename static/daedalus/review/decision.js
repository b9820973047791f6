// Holds back a decision that would leave typed words behind, and shows the message that it commits.

import { allDrafts } from "../drafts/store.js";
import { showProblem } from "./comments.js";
import { review } from "./parts.js";

// Keeps the summary equal to the commit message that Approve would use.
for (const type of ["input", "refilled"]) {
  document.addEventListener(type, ({ target }) => {
    const field = target.closest(".review .decision")?.querySelector("[name=message]");
    if (!field || (target !== field && type === "input")) return;
    review().querySelector(".commit-message").textContent = field.value.trim();
  });
}

function hasWords(row) {
  const names = row.dataset.draftOpen.split(" ");
  return allDrafts().some(({ form, isWords }) => isWords && names.some((name) => form.startsWith(name)));
}

// A form sends only its own change's words, so it may not approve another change that has some.
document.addEventListener(
  "submit",
  (event) => {
    if (event.submitter?.name !== "trees") return;
    const approved = [...document.querySelectorAll("#changes li")].slice(0, event.submitter.value.split(" ").length);
    const row = approved.find((each) => !each.ariaCurrent && hasWords(each));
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
    if (!unsaved) return;
    event.preventDefault();
    event.stopPropagation();
    unsaved.closest("details")?.setAttribute("open", "");
    showProblem(unsaved, "Save or cancel this comment before you decide.");
  },
  true,
);
