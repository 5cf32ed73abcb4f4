// The payload, elements and downloads. Users' text only ever goes into text nodes.
const byId = (id) => document.getElementById(id);
const payload = JSON.parse(byId("payload").textContent);

function unpack(columns) {
  const entries = Object.entries(columns).map(([name, column]) => [
    name,
    column.codes ? column.codes.map((code) => column.texts[code] ?? null) : column,
  ]);
  return entries[0][1].map((_, i) => {
    const row = {};
    for (const [name, values] of entries) row[name] = values[i];
    return row;
  });
}

const data = Object.fromEntries(Object.entries(payload.data).map(([name, rows]) => [name, unpack(rows)]));
const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]).filter((value) => value !== null))];

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// `key` lets the focus find its way back after a redraw.
function button(text, key, action, attributes = {}) {
  const node = element("button", { type: "button", "data-key": key, ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

function keepingFocus(redraw) {
  const key = document.activeElement?.dataset.key;
  redraw();
  if (key) [...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key)?.focus({ preventScroll: true });
}

function download(name, content) {
  const url = URL.createObjectURL(content);
  element("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
