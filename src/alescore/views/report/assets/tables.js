// Tables that follow the choice, with sorting, search and a download.
const LONG = 12;

function sortKey(text, numeric) {
  return numeric ? parseFloat(text.replace(/[,<%]/g, "")) : text.toLowerCase();
}

function sorted(rows, { column, descending }, columns) {
  if (column === undefined) return rows;
  const key = (row) => sortKey(row[`c${column}`], columns[column].numeric);
  const order = (a, b) => Number.isNaN(a) - Number.isNaN(b) || (descending ? -1 : 1) * ((a > b) - (a < b));
  return [...rows].sort((a, b) => order(key(a), key(b)));
}

// A spreadsheet runs text that starts like a formula. A leading apostrophe stops it.
function csvCell(text, numeric) {
  const plain = numeric ? text.replace(/,/g, "") : text;
  const inert = /^\s*[=+\-@]/.test(plain) && Number.isNaN(Number(plain)) ? `'${plain}` : plain;
  return `"${inert.replace(/"/g, '""')}"`;
}

function makeTable(id, { columns, follows, rows: packedRows }) {
  const [box, all, sort] = [byId(id), unpack(packedRows), {}];
  const [table, title] = [element("table", {}), box.dataset.title];
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search: ${title}` });
  let [rows, shown] = [[], []];

  function save() {
    const keys = follows.filter((key) => chosen[key]);
    const line = (cells, more) => [...shown.map(cells), ...keys.map((key) => csvCell(more(key)))].join(",");
    const lines = rows.map((row) => line((i) => csvCell(row[`c${i}`], columns[i].numeric), (key) => chosen[key]));
    const text = [line((i) => csvCell(columns[i].heading), (key) => key), ...lines].join("\r\n");
    download(`${id}.csv`, new Blob(["\ufeff", text], { type: "text/csv" }));
  }

  function heading(i) {
    const turn = () => {
      Object.assign(sort, { descending: sort.column === i && !sort.descending, column: i });
      keepingFocus(fill);
    };
    const state = sort.column === i ? { "aria-sort": sort.descending ? "descending" : "ascending" } : {};
    return element("th", { scope: "col", class: columns[i].numeric ? "number" : "", ...state }, button(columns[i].heading, `${id} ${i}`, turn));
  }

  function cell(row, i) {
    const open = () => {
      choose("feature", row.feature);
      byId("feature").focus();
    };
    const content = id === "ranked" && i === 0 ? button(row.c0, `feature ${row.feature}`, open) : row[`c${i}`];
    return element("td", { class: columns[i].numeric ? "number" : "" }, content);
  }

  function fill() {
    const [own, wanted] = [matching(all, ...follows), search.value.toLowerCase()];
    shown = columns.map((_, i) => i).filter((i) => own.some((row) => row[`c${i}`]));
    rows = sorted(own.filter((row) => shown.some((i) => row[`c${i}`].toLowerCase().includes(wanted))), sort, columns);
    search.hidden = own.length <= LONG && !wanted;
    const current = (row) => (id === "ranked" && row.feature === chosen.feature ? { class: "current" } : {});
    const lines = rows.map((row) => element("tr", current(row), ...shown.map((i) => cell(row, i))));
    if (!lines.length) lines.push(element("tr", {}, element("td", { colspan: shown.length || 1 }, "Nothing for this choice.")));
    table.replaceChildren(
      element("caption", {}, [title, described(...follows)].filter(Boolean).join(": ")),
      element("thead", {}, element("tr", {}, ...shown.map(heading))),
      element("tbody", {}, ...lines),
    );
  }

  search.addEventListener("input", fill);
  box.append(
    element("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": title }, table),
    element("div", { class: "tools" }, search, button("CSV", `${id} csv`, save, { "aria-label": `CSV: ${title}` })),
  );
  return fill;
}

const tables = Object.entries(payload.tables).map(([id, table]) => makeTable(id, table));
