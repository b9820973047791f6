// Keeps what is typed or ticked in any form until the server has accepted it: see agents/web/drafts.py.
//
// No form has to ask for this. These attributes adjust it:
//   data-secret      on or around a field: it is never kept, as passwords, keys and tokens are not.
//   data-draft       on a form: its name, where its address is too wide or too narrow a name.
//   data-taken-by    on a field: the buttons that use it. By default, those with no formaction.
//   data-draft-page  around a form: where its words are shown once the form is gone.
//   data-draft-open  the beginnings of the names of forms that are not shown, but still open.

import { addressOf, defaultOf, digestOf, fieldsOf, holdsSecret, isChoice, masked, nameOf, placeOf, setValue, valueOf } from "./drafts/fields.js";
import { allDrafts, forget, stored, user } from "./drafts/store.js";

const ACCEPTED_COOKIE = "accepted_form";

// Each field's value when it was last looked at, and the fields that show their draft.
const seen = new WeakMap();
const holding = new WeakSet();

const here = () => location.pathname + location.search;
const isSame = (one, other) => digestOf(masked(one)) === digestOf(masked(other));

export function restore(form) {
  // The browser's own memory of a form knows no users: Back would show it to whoever signs in next.
  if (form.matches("[method=post]")) for (const each of [form, ...fieldsOf(form)]) each.setAttribute("autocomplete", "off");
  const changed = fieldsOf(form).filter((field) => !seen.has(field) && restoreField(field));
  if (!changed.length) return;
  for (const field of changed) field.closest("details")?.setAttribute("open", "");
  if (!form.querySelector("[data-do=cancel]")) form.prepend(document.getElementById("draft-is-back")?.content.cloneNode(true) ?? "");
  form.dispatchEvent(new Event("refilled", { bubbles: true }));
}

// Returns whether the field was changed.
function restoreField(field) {
  const draft = stored(placeOf(field)).read();
  const sent = digestOf(defaultOf(field));
  const isRefilled = draft && isSame(draft.value, defaultOf(field)); // By the server, after a refusal.
  // A draft never replaces a value that somebody has stored since it was begun.
  const fits = draft?.begunOn.includes(sent) && !isRefilled;
  if (fits) setValue(field, draft.value);
  if (fits || isRefilled) holding.add(field);
  seen.set(field, fits ? valueOf(field) : defaultOf(field));
  return fits;
}

// Looks at the whole form, since a change to one field may have set others.
function save(form) {
  for (const field of fieldsOf(form)) {
    const value = valueOf(field);
    if (value === (seen.get(field) ?? defaultOf(field))) continue;
    seen.set(field, value);
    const draft = stored(placeOf(field));
    if (value === defaultOf(field) || holdsSecret(field)) {
      draft.remove();
      continue;
    }
    const earlier = (holding.has(field) && draft.read()?.begunOn) || [];
    holding.add(field);
    draft.write({
      ...placeOf(field),
      value: masked(value, defaultOf(field)),
      begunOn: [...new Set([...earlier, digestOf(defaultOf(field))])],
      isWords: !isChoice(field) && Boolean(value.trim()),
      label: form.dataset.draftLabel ?? "",
      page: form.closest("[data-draft-page]")?.dataset.draftPage ?? here(),
      time: Date.now(),
    });
  }
}

export function discard(form) {
  for (const field of fieldsOf(form)) {
    if (holding.delete(field)) stored(placeOf(field)).remove();
    setValue(field, defaultOf(field));
    seen.set(field, valueOf(field));
  }
  form.querySelector(".draft-is-back")?.remove();
  form.dispatchEvent(new Event("refilled", { bubbles: true }));
}

function noteSending({ target: form, submitter }) {
  forgetAccepted();
  const sentTo = addressOf(submitter?.getAttribute("formaction") ?? form.getAttribute("action"));
  for (const draft of allDrafts()) if (draft.sentTo === sentTo) stored(draft).write({ ...draft, sentTo: "" });
  for (const field of fieldsOf(form).filter((each) => holding.has(each))) {
    const draft = stored(placeOf(field)).read();
    const isTaken = submitter?.matches(field.dataset.takenBy ?? ":not([formaction])") ?? true;
    if (draft) stored(draft).write({ ...draft, sentTo: isTaken ? sentTo : "" });
  }
}

function forgetAccepted() {
  const address = document.cookie.match(`(?:^|; )${ACCEPTED_COOKIE}=([^;]+)`)?.[1];
  if (!address) return;
  document.cookie = `${ACCEPTED_COOKIE}=; max-age=0; path=/`;
  forget(({ sentTo }) => sentTo === decodeURIComponent(address));
}

// This page's drafts that no field can hold any more.
function leftOver() {
  const pages = [here(), document.querySelector("[data-draft-page]:not(form)")?.dataset.draftPage];
  const open = [...document.querySelectorAll("[data-draft-open]")].flatMap((each) => each.dataset.draftOpen.split(" "));
  const forms = [...document.forms];
  const refused = document.querySelector("[role=alert] pre")?.textContent ?? "";
  return allDrafts().filter((draft) => {
    if (!draft.isWords || !pages.includes(draft.page) || isSame(draft.value, refused)) return false;
    const fields = forms.filter((form) => nameOf(form) === draft.form).flatMap(fieldsOf);
    if (!fields.length) return !open.some((name) => draft.form.startsWith(name));
    // What another tab has typed since this one was loaded still fits its field.
    return !fields.some((field) => {
      return placeOf(field).field === draft.field && (holding.has(field) || draft.begunOn.includes(digestOf(defaultOf(field))));
    });
  });
}

function refresh() {
  for (const form of document.forms) restore(form);
  const notice = document.querySelector(".left-over");
  if (!notice) return;
  const words = leftOver().map(({ label, value }) => label + value).join("\n\n");
  notice.hidden = !words;
  if (notice.querySelector("pre").textContent !== words) notice.querySelector("pre").textContent = words;
}

const holdsForms = (node) => node.matches?.("form, [data-draft-open], :has(form, [data-draft-open])");

function start() {
  forgetAccepted();
  // A page that shows a secret once answers its own form, with no redirect.
  if (document.querySelector("[data-accepted]")) forget(({ sentTo }) => sentTo === location.pathname);
  for (const type of ["input", "change"]) document.addEventListener(type, ({ target }) => save(target.form));
  document.addEventListener("submit", noteSending);
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".draft-is-back button")) discard(target.form);
    if (!target.matches(".left-over button")) return;
    for (const draft of leftOver()) stored(draft).remove();
    refresh();
  });
  // After every page's own script has begun to listen.
  document.addEventListener("DOMContentLoaded", () => {
    new MutationObserver((changes) => {
      if (changes.some((each) => [...each.addedNodes, ...each.removedNodes].some(holdsForms))) refresh();
    }).observe(document.body, { childList: true, subtree: true });
    refresh();
  });
}

if (user) start();
