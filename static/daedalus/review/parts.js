// Helpers that find elements of the review, and keep its state in the browser's storage.

export function review() {
  return document.querySelector(".review[data-memory]");
}

// Returns the file, side and line of a diff row. An unchanged line counts as the new side.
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
