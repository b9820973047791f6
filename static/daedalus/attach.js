// Files for a form that holds parts/attach.html: chosen, pasted or dropped, and listed until sent.
// A form with files is sent by script, since a refusal that reloads the page would lose them.

const chosen = new WeakMap();

const boxIn = (element) => element.closest?.("form")?.querySelector(".attach");
const filesOf = (box) => chosen.get(box) ?? [];
const megabytes = (bytes) => `${Number((bytes / 1e6).toFixed(1))} MB`;
const carriesFiles = (event) => event.dataTransfer?.types.includes("Files");

export const hasFiles = (element) => [...element.querySelectorAll(".attach")].some((box) => filesOf(box).length);

// Readies forms that have just come into the page. Without scripts, the plain file field shows.
export function offerAttaching(root) {
  for (const part of root.querySelectorAll(".attach :is(input, .bar > button, .by-mouse)")) {
    part.hidden = part.matches("input");
  }
}

export function carryFiles(from, form) {
  for (const box of from.querySelectorAll(".attach")) if (form && boxIn(form)) add(boxIn(form), filesOf(box));
}

function say(box, sentence) {
  Object.assign(box.querySelector("[role=alert]"), { textContent: sentence, hidden: !sentence });
}

function add(box, files) {
  const kept = [...filesOf(box)];
  const problems = [];
  for (const file of files) {
    const problem = whyNot(box, file, kept);
    if (problem) problems.push(`${file.name} was not attached: ${problem}.`);
    else kept.push(file);
  }
  show(box, kept);
  say(box, problems.join(" "));
}

function whyNot({ dataset }, file, others) {
  const total = others.reduce((sum, { size }) => sum + size, file.size);
  if (!file.size) return "it is empty, or a folder";
  if (file.size > dataset.largest) return `cut it down to ${megabytes(dataset.largest)} or less`;
  if (others.length >= dataset.mostFiles) return `send ${dataset.mostFiles} files at most at once`;
  return total > dataset.largestTogether && `send ${megabytes(dataset.largestTogether)} at most at once`;
}

function show(box, files) {
  const list = box.querySelector(".chips");
  chosen.set(box, files);
  list.replaceChildren(...files.map((file, place) => chip(box, file, place)));
  list.hidden = !files.length;
}

function chip(box, file, place) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const size = file.size < 1e6 ? `${Math.ceil(file.size / 1e3)} kB` : megabytes(file.size);
  const remove = element("button", { type: "button", className: "as-link", textContent: "×", ariaLabel: `Remove ${file.name}` });
  remove.addEventListener("click", () => {
    show(box, filesOf(box).filter((_, at) => at !== place));
    say(box, "");
    (box.querySelectorAll(".chips button")[place] ?? box.closest("form").querySelector("textarea")).focus();
  });
  const item = element("li");
  item.append(element("span", { textContent: file.name }), element("span", { className: "muted", textContent: size }), remove);
  return item;
}

async function send(form, box, submitter) {
  const body = new FormData(form, submitter);
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  body.delete("attachments");
  for (const file of filesOf(box)) body.append("attachments", file);
  form.ariaBusy = "true";
  say(box, "");
  let problem = "Nothing came back. Check the connection, and that each file is still there, and send it again.";
  try {
    const response = await fetch(action, { method: "POST", body, headers: { Accept: "application/json" } });
    const answer = await response.json().catch(() => ({}));
    if (answer.location) return leave(form, box, answer.location);
    problem = answer.detail ?? problemOf(response);
  } catch {
    // The network failed, or a file was deleted after it was chosen.
  }
  form.ariaBusy = null;
  say(box, problem);
  form.dispatchEvent(new Event("refused", { bubbles: true }));
}

function problemOf({ redirected, status }) {
  if (redirected || status === 403) return "You are signed out. Sign in in another tab, and send it again.";
  if (status === 413) return "The files are too large for a proxy in front of Daedalus: send less, or ask an admin to raise its limit.";
  return `The server answered ${status}, and may not have taken it: try again shortly.`;
}

function leave(form, box, address) {
  show(box, []);
  form.ariaBusy = null; // The Back button may bring this page back as it is.
  if (new URL(address, location).href === location.href.split("#")[0]) {
    form.reset(); // Or the browser would fill it in again.
    location.reload();
  } else location.assign(address);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".attach .bar > button")) boxIn(target).querySelector("input").click();
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".attach input")) return;
  add(boxIn(target), [...target.files]);
  target.value = "";
});

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // A spreadsheet or a word processor offers a picture of the text that was copied, too.
  const isText = types.includes("text/plain") && types.includes("text/html");
  if (!boxIn(event.target) || !files.length || isText) return;
  event.preventDefault();
  add(boxIn(event.target), files);
});

// A file that misses its form would replace the page, with all that is typed in it.
const nearestBox = ({ target }) => boxIn(target) ?? [...document.querySelectorAll(".attach")].find((box) => box.closest("form").offsetParent);

document.addEventListener("dragover", (event) => {
  if (!carriesFiles(event) || !nearestBox(event)) return;
  event.preventDefault();
  nearestBox(event).closest("form").classList.add("awaits-files");
});

for (const type of ["dragleave", "drop"]) {
  document.addEventListener(type, () => document.querySelector(".awaits-files")?.classList.remove("awaits-files"));
}

document.addEventListener("drop", (event) => {
  const box = carriesFiles(event) && nearestBox(event);
  if (!box) return;
  event.preventDefault();
  add(box, event.dataTransfer.files);
  box.scrollIntoView({ block: "nearest" });
});

// On the window, so that it comes after every listener that may hold a form back.
addEventListener("submit", (event) => {
  const box = boxIn(event.target);
  if (event.defaultPrevented || !box || !filesOf(box).length) return;
  event.preventDefault();
  if (!event.target.ariaBusy) send(event.target, box, event.submitter);
});

// Words are kept through a reload, but a browser cannot keep files.
addEventListener("beforeunload", (event) => hasFiles(document) && event.preventDefault());

offerAttaching(document);
