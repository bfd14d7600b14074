"use strict";
for (const controls of document.querySelectorAll(".controls")) {
  const table = document.getElementById(controls.dataset.table);
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const search = controls.querySelector("[type=search]");
  const only = controls.querySelector("[type=checkbox]");

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      const isDull = Boolean(only?.checked) && !("notable" in row.dataset);
      row.hidden = isDull || !words.every((word) => text.includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    controls.querySelector("output").value = `${shown} of ${rows.length}`;
  };
  controls.addEventListener("input", filter);
  filter();

  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (one, other) =>
    "key" in one.dataset
      ? one.dataset.key - other.dataset.key
      : collator.compare(one.textContent, other.textContent);
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) =>
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((each) => each.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows.sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
      body.replaceChildren();
      rows.forEach((row) => body.append(row));
    }),
  );
}
