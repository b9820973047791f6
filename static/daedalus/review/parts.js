// Finding things in the review, and remembering things about it.

export function review() {
  return document.querySelector(".review[data-memory]");
}

// The line that a row shows. One that is on both sides counts as new.
export function placeOf(row) {
  const [old, fresh] = [...row.querySelectorAll(":scope > span")].map((cell) => cell.textContent);
  if (!old && !fresh) return null;
  const { path } = row.closest(".file-frame").dataset;
  return fresh ? { path, side: "new", line: fresh } : { path, side: "old", line: old };
}

export function rowAt({ path, side, line }) {
  const frames = `.file-frame[data-path="${CSS.escape(path)}"]`;
  const cells = review().querySelectorAll(`${frames} .row > span:nth-child(${side === "old" ? 1 : 2})`);
  return Array.prototype.find.call(cells, (cell) => cell.textContent === line)?.parentElement;
}

// A full or forbidden storage costs the memory, and not the review.
export function kept(storage, key) {
  return {
    read: () => JSON.parse(storage.getItem(key)),
    write(value) {
      try {
        storage.setItem(key, JSON.stringify(value));
      } catch (error) {
        console.warn(error);
      }
    },
  };
}
