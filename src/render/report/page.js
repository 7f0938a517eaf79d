// A click on a heading sorts its table, and another reverses it. Empty cells stay last.
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    table.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => sign * (row.cells[heading.cellIndex].dataset.value ?? sign * Number.MAX_VALUE);
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => key(a) - key(b)));
  });
}
