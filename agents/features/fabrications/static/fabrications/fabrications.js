// Shows what a trial returns, without a reload that would lose a half-written comment.
const PAUSE_MS = 1000;
const trials = document.getElementById("trials");

while (trials?.querySelector("[data-running]")) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  const response = await fetch(location.href).catch(() => null);
  if (!response?.ok) continue;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("trials");
  if (!fresh) break;
  if (fresh.innerHTML !== trials.innerHTML) trials.replaceChildren(...fresh.childNodes);
}
