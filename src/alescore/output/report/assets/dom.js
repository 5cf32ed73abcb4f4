// The payload, elements and downloads. Users' text only ever goes into text nodes, and is never a key.

const byId = (id) => document.getElementById(id);

// A packed column is its name and values; for text, positions in a list of texts.
function unpack(columns) {
  return columns[0][1].map((_, i) =>
    Object.fromEntries(columns.map(([name, values, texts]) => [name, texts ? (texts[values[i]] ?? null) : values[i]])));
}

const payload = JSON.parse(byId("payload").textContent);
for (const content of payload.outcomes) {
  content.metrics = new Map(content.metrics);
  content.sentences = unpack(content.sentences);
  content.models = new Map(content.models);
  for (const { tables } of [content, ...content.views]) for (const table of Object.values(tables)) table.rows = unpack(table.rows);
}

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

// The file is named after all that it shows.
function download(description, ending, content) {
  const name = description.replace(/[^\p{L}\p{N}%.=+]+/gu, "-").replace(/^[-.]+|[-.]+$/g, "").slice(0, 200);
  const url = URL.createObjectURL(content);
  element("a", { href: url, download: `${name}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}

// Text as lines of about so many characters. No word is lost.
function wrap(text, width) {
  const words = text.split(/\s+/).flatMap((word) => word.match(new RegExp(`.{1,${Math.max(width, 1)}}`, "gu")) ?? []);
  const lines = [""];
  for (const word of words) {
    const last = lines.at(-1);
    if (last && last.length + word.length >= width) lines.push(word);
    else lines[lines.length - 1] = last ? `${last} ${word}` : word;
  }
  // Vega's parser takes a text that is exactly one of these for a name.
  return lines.map((line) => (line === "if" || line in Object.prototype ? `${line} ` : line));
}
