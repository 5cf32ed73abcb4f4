// Charts: templates filled with the chosen rows, each with its downloads.
const NARROW = 440;
const LABEL_HEIGHT = 18;
const views = {};

async function embed(id, spec) {
  const box = byId(id);
  const holder = box.appendChild(element("div", { "aria-hidden": true })); // the box has the name
  views[id]?.finalize();
  views[id] = await vegaEmbed(holder, { ...spec, config: { ...spec.config, aria: false } }, { actions: false, renderer: "svg", logLevel: 1 });
  box.replaceChildren(holder);
}

// Labels go above their rows, where a narrow chart has no room beside them.
function stackLabels({ axis, scale }, width, rowHeight) {
  const share = LABEL_HEIGHT / (rowHeight + LABEL_HEIGHT);
  Object.assign(scale, { paddingInner: share, paddingOuter: share });
  Object.assign(axis, { labelAlign: "left", labelPadding: -2, labelOffset: -rowHeight / 2 - 4, labelLimit: width - 12, labelFontWeight: "bold" });
}

async function draw(id, template, rows, { only, what, title, step } = {}) {
  if (!byId(id)) return;
  byId(id).closest("figure").querySelector(".tools").hidden = !rows.length;
  if (!rows.length) return byId(id).replaceChildren(element("p", {}, "Nothing to draw for this choice."));
  const width = byId(id).clientWidth;
  const stacked = width < NARROW || distinct(rows, "label").some((label) => label.length * 6 > width / 2);
  const feature = matching(data.estimates, "feature")[0].label;
  const rowHeight = step ?? payload.templates[template].height.step;
  const spec = JSON.parse(JSON.stringify(payload.templates[template]), (key, value) => {
    if (key === "title" && Array.isArray(value)) value[0] = value[0].replace("{what}", () => what ?? described("metric"));
    if (key === "title" && value === "{feature}") return feature;
    if (key === "y" && value.field === "label") {
      value.scale.domain = distinct(rows, "label");
      if (stacked && value.axis) stackLabels(value, width, rowHeight);
    }
    if (value?.legend?.columns && width < NARROW) value.legend.columns = Math.ceil(value.legend.columns / 2);
    if (only && value?.field === "model") {
      if (key === "yOffset") value.scale.domain = [only];
      else if (value.scale) value.legend = null;
    }
    return value;
  });
  for (const name of Object.keys(spec.datasets)) spec.datasets[name] = rows.map((row) => ({ ...row }));
  if (spec.height.step) spec.height.step = rowHeight + (stacked ? LABEL_HEIGHT : 0);
  Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" }, title: { text: title, anchor: "start", fontSize: 12, limit: width - 12 } });
  spec.config.axis.labelLimit = width / 2;
  spec.config.legend.labelLimit = width / 3;
  await embed(id, spec);
}

for (const box of document.querySelectorAll(".chart")) {
  const forms = {
    SVG: async () => new Blob([await views[box.id].view.toSVG()], { type: "image/svg+xml" }),
    PNG: async () => {
      const canvas = await views[box.id].view.toCanvas(3);
      return new Promise((done) => canvas.toBlob(done));
    },
  };
  const buttons = Object.entries(forms).map(([form, make]) =>
    button(form, `${box.id} ${form}`, async () => download(`${box.id}.${form.toLowerCase()}`, await make()), {
      "aria-label": `${form}: ${box.getAttribute("aria-label")}`,
    }));
  box.after(element("div", { class: "tools" }, ...buttons));
}
