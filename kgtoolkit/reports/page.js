// Each item of a table is a tbody, so that a discovery and its explanation move and hide together.
for (const listing of document.querySelectorAll(".listing")) {
  const table = listing.querySelector("table");
  const items = [...table.tBodies];
  const headers = [...table.tHead.rows[0].cells];

  for (const header of headers) {
    header.querySelector("button")?.addEventListener("click", () => {
      const numeric = header.classList.contains("number");
      const before = header.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : numeric;
      const cell = (item) => item.rows[0].cells[header.cellIndex];
      const order = numeric
        ? (a, b) => cell(a).dataset.value - cell(b).dataset.value
        : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, undefined, { numeric: true });
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      table.append(...[...items].sort((a, b) => (descending ? order(b, a) : order(a, b))));
    });
  }

  listing.querySelector("input")?.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const item of items) {
      const cells = [...item.rows[0].querySelectorAll("td:not(.number)")];
      const text = cells.map((cell) => cell.textContent).join(" ").toLowerCase();
      item.hidden = !words.every((word) => text.includes(word));
    }
    listing.querySelector("output").value = `${items.filter((item) => !item.hidden).length} of ${items.length}`;
  });
}

document.querySelectorAll(".toggle").forEach((toggle, position) => {
  const why = toggle.closest("tbody").querySelector(".why");
  const show = (open) => {
    why.hidden = !open;
    toggle.textContent = open ? "Hide" : "Why?";
    toggle.setAttribute("aria-expanded", open);
  };
  show(position === 0);
  toggle.addEventListener("click", () => show(why.hidden));
});
