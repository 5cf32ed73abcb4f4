// Tables that follow the choice, with sorting, search and a download.

const LONG = 12;
const PHONE = 600; // pixels

function sorted(rows, column, descending) {
  if (!column) return rows;
  const key = (row) => (column.numeric ? (row[column.fields[0][1]] ?? NaN) : (row[column.text] ?? "").toLowerCase());
  const order = (a, b) => Number.isNaN(a) - Number.isNaN(b) || (descending ? -1 : 1) * ((a > b) - (a < b));
  return [...rows].sort((a, b) => order(key(a), key(b)));
}

// A spreadsheet runs text that starts like a formula. A leading apostrophe stops it.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const inert = /^\s*[=+\-@]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return `"${inert.replace(/"/g, '""')}"`;
}

function makeTable(box) {
  const { id } = box;
  const name = box.getAttribute("aria-label");
  const sort = {};
  const caption = element("p", { class: "caption", id: `${id}-caption` });
  const node = element("table", { "aria-labelledby": caption.id });
  const notes = element("p", { class: "note" });
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search: ${name}` });
  const table = () => content().tables[id] ?? inView("tables", id);
  let rows = [];
  let columns = [];

  function save() {
    const fields = columns.flatMap((column) => column.fields);
    const about = table().follows.filter((key) => chosen[key]);
    const lines = [
      [...fields.map(([title]) => title), "unit", ...about],
      ...rows.map((row) => [...fields.map(([, field]) => row[field]), row.unit || table().unit, ...about.map((key) => (key === "group" && !row.group ? "" : chosen[key]))]),
    ];
    const text = lines.map((line) => line.map(csvCell).join(",")).join("\r\n");
    download(caption.textContent, "csv", new Blob(["\ufeff", text], { type: "text/csv" }));
  }

  // A browser repeats plain headings on every printed page, but not buttons.
  function heading(column) {
    const turn = () => {
      Object.assign(sort, { descending: sort.column === column && !sort.descending, column });
      keepingFocus(fill);
    };
    const state = sort.column === column ? { "aria-sort": sort.descending ? "descending" : "ascending" } : {};
    return element("th", { scope: "col", class: column.numeric ? "number" : "", ...state },
      button(column.heading, `${id} ${column.text}`, turn, { class: "screen" }),
      element("span", { class: "paper" }, column.heading));
  }

  function cell(row, column) {
    const open = () => {
      choose("feature", row.feature);
      byId("feature").focus();
      byId("feature").scrollIntoView();
    };
    const text = row[column.text] ?? "";
    const opens = id === "ranked" && column.text === "label";
    return element("td", { class: column.numeric ? "number" : "" }, opens ? button(text, `feature ${row.feature}`, open) : text);
  }

  function fill() {
    box.hidden = !table();
    if (box.hidden) return;
    const own = matching(table().rows, ...table().follows).filter((row) => table().columns.some((column) => row[column.text]));
    const wanted = search.value.toLowerCase();
    columns = table().columns.filter((column) => own.some((row) => row[column.text]));
    // On a phone the leading number follows the names, so that it shows without a swipe.
    const leading = columns.findIndex((column) => column.leads);
    if (innerWidth < PHONE && leading > 1) columns.splice(1, 0, ...columns.splice(leading, 1));
    const found = own.filter((row) => columns.some((column) => row[column.text]?.toLowerCase().includes(wanted)));
    rows = sorted(found, sort.column, sort.descending);
    search.hidden = own.length <= LONG && !wanted;

    const unit = distinct(own, "unit").filter(Boolean).join("; ") || table().unit;
    const unused = content().tables[id] ? ["metric", "model", "group"].filter((key) => byId(key).length > 1 && !table().follows.includes(key)) : [];
    const menus = unused.map((key) => ({ metric: "Show", model: "Model", group: payload.by })[key]);
    caption.textContent = [table().title, described(...table().follows)].filter(Boolean).join(": ")
      + (unit ? ` (${unit}).` : ".")
      + (wanted ? ` Only the ${rows.length} of ${own.length} rows that match “${search.value}”.` : "");
    notes.textContent = [...table().notes, menus.length ? `This table has no choice of ${new Intl.ListFormat("en", { type: "disjunction" }).format(menus)}.` : ""].join(" ");
    const current = (row) => (id === "ranked" && !payload.regions && row.feature === chosen.feature ? { class: "current" } : {});
    const lines = rows.map((row) => element("tr", current(row), ...columns.map((column) => cell(row, column))));
    if (!own.length) lines.push(element("tr", {}, element("td", {}, whyNothing())));
    node.replaceChildren(element("thead", {}, element("tr", {}, ...columns.map(heading))), element("tbody", {}, ...lines));
    box.classList.toggle("wide", node.offsetWidth > box.clientWidth + 1);
  }

  search.addEventListener("input", fill);
  box.append(
    element("div", { class: "above" }, caption, element("div", { class: "tools" }, search, button("CSV", `${id} csv`, save, { "aria-label": `CSV: ${name}` }))),
    element("p", { class: "cue" }, "Swipe sideways for more columns →"),
    element("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": `${name}, scrollable` }, node),
    notes,
  );
  return fill;
}

const tables = [...document.querySelectorAll(".sheet")].map(makeTable);
