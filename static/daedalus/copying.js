// A button with `data-copies` copies the element with that id. Browsers offer the clipboard only
// over TLS and on localhost, so elsewhere the text is selected.

document.addEventListener("click", async ({ target: button }) => {
  if (!button.dataset?.copies) return;
  const source = document.getElementById(button.dataset.copies);
  if (!navigator.clipboard) return getSelection().selectAllChildren(source);
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
});
