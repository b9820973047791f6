// Which fields have drafts, what they are called, and how their values are read and set.

const NO_WORDS = /^(password|hidden|file|submit|button|reset|image|select-multiple|fieldset|output)$/;
const SECRET_NAME = /(^|[_-])(password\d?|secret|token|key)($|[_-])/i;
// A password or a key inside an address: before its host, or in its query.
const SECRET_ADDRESS = /:\/\/[^\s/]*@|:\/\/\S*[?&][\w-]*(key|token|secret|password|sig)[\w-]*=/i;
// Keys that their makers give a known beginning, and the password of an address on another host.
const SECRET_IN_TEXT = new RegExp(
  [
    /(?<![\w-])(?:sk-|gh[opsur]_|github_pat_|glpat-|xox[abps]-|AIza|AKIA|gsk_|xai-)(?=[\w-]*\d)[\w-]{16,}/,
    /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=]*(?:-----END [A-Z ]*PRIVATE KEY-----)?/,
    /(?<=:\/\/[^\s/:@]*:)[^\s/@]+(?=@(?!localhost|127\.0\.0\.1))/,
  ].map(({ source }) => source).join("|"),
  "g",
);

export const isChoice = (field) => field.matches("select, [type=checkbox], [type=radio]");
export const addressOf = (action) => new URL(action ?? "", location).pathname;
export const nameOf = (form) => form.dataset.draft ?? addressOf(form.getAttribute("action"));

// A setting that holds a secret is not kept at all. Prose is kept without it.
export function holdsSecret(field) {
  if (!field.matches("input, .form-row textarea")) return false;
  return SECRET_ADDRESS.test(field.value) || masked(field.value) !== field.value;
}

// What is also in `original`, such as a made-up key in a file that is being edited, stays.
export function masked(value, original = "") {
  if (typeof value !== "string") return value;
  return value.replace(SECRET_IN_TEXT, (found) => (original.includes(found) ? found : "[secret]"));
}

export function fieldsOf(form) {
  // The ticks in an admin's list only say what the next action is for.
  if (!form?.matches("[method=post]:not(#changelist-form)")) return [];
  return [...form.elements].filter(
    (field) => field.name && !NO_WORDS.test(field.type) && !SECRET_NAME.test(field.name) && !field.closest("[data-secret]"),
  );
}

export function placeOf(field) {
  const tick = field.matches("[type=checkbox], [type=radio]") ? field.value : "";
  return { form: nameOf(field.form), field: `${field.name} ${field.id} ${tick}` };
}

export const valueOf = (field) => (field.matches("[type=checkbox], [type=radio]") ? field.checked : field.value);

export function setValue(field, value) {
  if (typeof value === "boolean") field.checked = value;
  else if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
}

// The value that the server sent.
export function defaultOf(field) {
  if (field.options) return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value;
  return isChoice(field) ? field.defaultChecked : field.defaultValue;
}

// A short stand-in for a value, which may be a whole file.
export function digestOf(value) {
  let digest = 0;
  for (const character of String(value).trim()) digest = (Math.imul(digest, 31) + character.codePointAt(0)) | 0;
  return digest;
}
