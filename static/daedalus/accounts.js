// Copies a token or a link. Browsers offer the clipboard only over TLS and on localhost.

const button = document.querySelector("[data-copies]");
if (button) {
  // Reloading must not send the form again, which would make a second secret.
  history.replaceState(null, "", location.href);
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copies).textContent);
    button.textContent = "Copied";
  });
}
