// Charts: templates filled with the chosen rows, each with its downloads.

const NARROW = 440;
const CHARACTER = 6; // pixels
const LINE = 13;
const drawn = new Map();

// A chart that fails says so, and the others go on.
async function embed(id, spec) {
  const box = byId(id);
  const holder = box.appendChild(element("div", { "aria-hidden": true })); // the box has the name
  drawn.get(id)?.view.finalize();
  try {
    const { view } = await vegaEmbed(holder, { ...spec, config: { ...spec.config, aria: false } }, { actions: false, renderer: "svg", logLevel: 1, tooltip: { theme: "light" } });
    view.addEventListener("click", (_, item) => showValues(box, item?.tooltip));
    drawn.set(id, { view, name: [spec.title.text, spec.title.subtitle].flat().join(" ") });
    box.replaceChildren(holder);
  } catch (error) {
    box.replaceChildren(element("p", {}, `This chart could not be drawn: ${error.message}`));
  }
  box.closest("figure").classList.toggle("wide", box.scrollWidth > box.clientWidth + 1);
  showValues(box);
}

// A phone has no pointer to hover with, so a tap writes the values under the chart.
function showValues(box, values = {}) {
  const known = Object.entries(values).filter(([, value]) => value && !["null", "NaN"].includes(value));
  box.closest("figure").querySelector("[role=status]").textContent = known.map((pair) => pair.join(": ")).join("; ");
}

function titleOf(text, subtitle, width) {
  const [long, short] = [CHARACTER, CHARACTER + 1.2].map((size) => Math.floor((width - 12) / size));
  return { text: wrap(text, short), subtitle: wrap(subtitle, long), anchor: "start", frame: "bounds", fontSize: 12, subtitleFontSize: 11 };
}

// Labels go above their rows, where a narrow chart has no room beside them.
function stackLabels({ axis, scale }, rowHeight, labelHeight) {
  const share = labelHeight / (rowHeight + labelHeight);
  Object.assign(scale, { paddingInner: share, paddingOuter: share });
  const labelOffset = { expr: `${-rowHeight / 2 - 4} - ${LINE} * (length(split(datum.value, '\\n')) - 1)` };
  Object.assign(axis, { labelAlign: "left", labelPadding: -2, labelOffset, labelFontWeight: "bold" });
}

async function draw(id, template, given, { only, what, title, about, step, acrossGroups }) {
  const box = byId(id);
  if (!box) return;
  const pooled = acrossGroups && isPooled();
  const empty = pooled || !given.length;
  box.closest("figure").querySelector(".tools").hidden = empty;
  if (empty) return box.replaceChildren(element("p", {}, pooled ? whyNoGroups() : whyNothing()));
  const width = box.clientWidth;
  const stacked = width < NARROW;
  const room = Math.floor((stacked ? width - 24 : width / 2) / (CHARACTER + 0.5));
  const rows = given.map((row) => ({ ...row, label: row.label && wrap(row.label, room).join("\n") }));
  const labelHeight = LINE * Math.max(1, ...distinct(rows, "label").map((label) => label?.split("\n").length ?? 1)) + 5;
  const source = content().templates[template];
  const rowHeight = step ?? source.height.step;
  const titles = new Map([
    ["{what}", `${what ?? metric().label}, ${distinct(rows, "unit").join("; ")}`],
    ["{feature}", described("feature")],
  ]);
  const spec = JSON.parse(JSON.stringify(source), (key, value) => {
    if (key === "title" && titles.has(value)) return wrap(titles.get(value), template === "history" ? 30 : room);
    if (key === "y" && value.field === "label") {
      value.scale.domain = distinct(rows, "label");
      if (stacked && value.axis) stackLabels(value, rowHeight, labelHeight);
    }
    if (value?.legend?.columns) {
      const longest = Math.max(...value.scale.domain.map((name) => name.length));
      value.legend.columns = Math.max(1, Math.min(value.legend.columns, Math.floor((stacked ? width - 70 : width / 2) / (CHARACTER * longest + 32))));
    }
    if (only && value?.field === "model") {
      if (key === "yOffset") value.scale.domain = [only];
      else if (value.scale) value.legend = null;
    }
    return value;
  });
  for (const name of Object.keys(spec.datasets)) spec.datasets[name] = rows.map((row) => ({ ...row }));
  if (spec.height.step) spec.height.step = stacked ? rowHeight + labelHeight : Math.max(rowHeight, labelHeight);
  const intervals = rows.some((row) => row.low !== null && row.low !== undefined) && template !== "boxes" && payload.intervals;
  const subtitle = [about, intervals, distinct(rows, "unit")[0] ?? chosen.outcome].filter(Boolean).join("; ");
  await embed(id, { ...spec, width, autosize: { type: "fit-x", contains: "padding" }, title: titleOf(title, subtitle, width) });
}

// One panel is fitted to its box where that leaves it room. Any other chart keeps its size, and scrolls.
async function drawLaidOut(id, spec) {
  const box = byId(id);
  box.closest("figure").querySelector(".tools").hidden = !spec;
  if (!spec) return box.replaceChildren(element("p", {}, `There is no such chart for ${described("model", "group")}. Choose another model.`));
  const width = box.clientWidth;
  const fitted = typeof spec.width === "number" && (width >= NARROW || id.startsWith("dose")) && {
    width,
    autosize: { type: "fit-x", contains: "padding" },
  };
  const title = titleOf(spec.title.text.join(" "), spec.title.subtitle.join(" "), width);
  await embed(id, { ...structuredClone(spec), ...fitted, title });
}

for (const box of document.querySelectorAll(".chart")) {
  const forms = {
    SVG: async (view) => new Blob([await view.toSVG()], { type: "image/svg+xml" }),
    PNG: async (view) => {
      const canvas = await view.toCanvas(3);
      return new Promise((done) => canvas.toBlob(done));
    },
  };
  const buttons = Object.entries(forms).map(([form, make]) => {
    const save = async () => download(drawn.get(box.id).name, form.toLowerCase(), await make(drawn.get(box.id).view));
    return button(form, `${box.id} ${form}`, save, { "aria-label": `${form}: ${box.getAttribute("aria-label")}` });
  });
  box.after(element("div", { class: "tools" }, element("span", { role: "status" }), ...buttons));
}
