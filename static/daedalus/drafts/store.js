// Each user's drafts, in the browser's storage. A draft is one field of one form.

const KEPT_MS = 14 * 24 * 3600 * 1000;
const PREFIX = "draft:";

// Pages for people who are not signed in name no user, and keep nothing.
export const user = document.querySelector("meta[name=user]")?.content;

// Wraps one storage key. If the storage is full or blocked, pages work without it.
export function kept(key) {
  return {
    read: () => tolerantly(() => JSON.parse(localStorage.getItem(key))),
    write: (value) => tolerantly(() => localStorage.setItem(key, JSON.stringify(value))),
    remove: () => tolerantly(() => localStorage.removeItem(key)),
  };
}

function tolerantly(use) {
  try {
    return use();
  } catch (error) {
    console.warn(error);
    return null;
  }
}

const keysFrom = (prefix) => (tolerantly(() => Object.keys(localStorage)) ?? []).filter((key) => key.startsWith(prefix));

export const stored = ({ form, field }) => kept(`${PREFIX}${user}:${JSON.stringify([form, field])}`);

export function allDrafts() {
  const drafts = keysFrom(`${PREFIX}${user}:`).map((key) => kept(key).read());
  return drafts.filter(Boolean).sort((a, b) => a.time - b.time);
}

export function forget(isMeant) {
  for (const draft of allDrafts().filter(isMeant)) stored(draft).remove();
}

for (const each of keysFrom(PREFIX).map(kept)) {
  if (!(Date.now() - each.read()?.time < KEPT_MS)) each.remove();
}
