// Keeps an unsaved edit of a file through a reload, and through a look at another page.

import { kept } from "./review/parts.js";

const box = document.getElementById("file-text");
if (box) {
  // A saved edit makes a new tree, so its draft is never offered again.
  const { tree, path } = box.form.elements;
  const draft = kept(sessionStorage, `edit:${location.pathname}:${tree.value}:${path.value}`);
  box.value = draft.read() ?? box.value;
  box.addEventListener("input", () => draft.write(box.value));
}
