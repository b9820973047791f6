// Keeps the provider, the model and the fields and hints that belong to them in step.

import { fetchParts, updateParts } from "./live.js";

const form = document.getElementById("setup");
const { model, provider } = form.elements;
const asking = () => `${new URLSearchParams({ model: model.value, provider: provider.value })}`;

async function showHints() {
  const asked = asking();
  const parts = await fetchParts(`${form.dataset.hints}?${asked}`);
  if (!parts || asking() !== asked) return;
  updateParts(parts);
  const meant = document.getElementById("model-hint").dataset.provider;
  provider.value = [...provider.options].some(({ value }) => value === meant) ? meant : "";
  for (const fields of form.querySelectorAll("[data-cloud]")) {
    fields.hidden = fields.dataset.cloud !== meant;
  }
  document.getElementById("key-field").hidden = "noKey" in document.getElementById("key-hint").dataset;
}

model.addEventListener("input", showHints);
form.addEventListener("refilled", showHints);
provider.addEventListener("change", () => {
  if (!provider.value) return model.focus(); // Another provider is known by its model's name.
  model.value = ""; // That model belonged to the previous provider.
  return showHints();
});
form.addEventListener("click", ({ target }) => {
  if (!target.dataset.model) return;
  model.value = target.dataset.model;
  model.focus();
  model.dispatchEvent(new Event("input", { bubbles: true }));
});
