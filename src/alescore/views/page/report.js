// Fills the page from its payload. Users' text only ever goes into text nodes.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const payload = JSON.parse(byId("payload").textContent);

  function unpack(columns) {
    const entries = Object.entries(columns).map(([name, column]) => [
      name,
      column.codes ? column.codes.map((code) => column.texts[code] ?? null) : column,
    ]);
    return entries[0][1].map((_, i) => Object.fromEntries(entries.map(([name, v]) => [name, v[i]])));
  }
  const data = Object.fromEntries(Object.entries(payload.data).map(([k, v]) => [k, unpack(v)]));
  const tables = Object.entries(payload.tables).map(([id, t]) => [id, t.headings, unpack(t.rows)]);
  const chosen = { feature: payload.first };

  // A row without a group belongs to every group.
  const matching = (rows, ...keys) =>
    rows.filter((row) => keys.every((key) => !row[key] || row[key] === chosen[key]));
  const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]).filter((v) => v !== null))];

  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  function number(value) {
    if (value === null) return "";
    const size = Math.abs(value);
    const text = payload.decimals === null ? String(+size.toPrecision(3)) : size.toFixed(payload.decimals);
    if (+text === 0) return text;
    return (value < 0 ? "\u2212" : chosen.metric === "aabsa" ? "" : "+") + text;
  }

  function fill(id, columns, rows) {
    const cell = (tag, column, content) => element(tag, { className: column.numeric ? "number" : "" }, content);
    const lines = rows.map((row) =>
      element("tr", { className: id === "ranked" && row.feature === chosen.feature ? "current" : "" },
        ...columns.map((column) => cell("td", column, column.content(row)))));
    if (!lines.length) lines.push(element("tr", {}, element("td", { colSpan: columns.length }, "Nothing for this choice.")));
    byId(id).replaceChildren(
      element("thead", {}, element("tr", {}, ...columns.map((column) => cell("th", column, column.heading)))),
      element("tbody", {}, ...lines));
  }

  function track(row, low, high) {
    const percent = (value) => (100 * (value - low)) / (high - low || 1);
    const part = (className, from, to = from) => {
      const node = element("i", { className });
      node.style.left = `${percent(from)}%`;
      if (to !== from) node.style.width = `${percent(to) - percent(from)}%`;
      return node;
    };
    return element("div", { className: "track" }, part("zero", 0),
      row.floor === null ? "" : part("floor", 0, row.floor),
      row.low === null ? "" : part("whisker", row.low, row.high),
      row.estimate === null ? "" : part("dot", row.estimate));
  }

  const size = (row) => (row.estimate === null ? -1 : Math.abs(row.estimate));
  const rankedRows = () => matching(data.estimates, "metric", "model", "group").sort((a, b) => size(b) - size(a));

  function showRanked() {
    const rows = rankedRows();
    const ends = rows.flatMap((row) => [row.low, row.high, row.estimate, row.floor]);
    const [low, high] = [Math.min(0, ...ends), Math.max(0, ...ends)];
    const open = (row) => () => {
      chosen.feature = row.feature;
      show().then(() => byId("detail").scrollIntoView());
    };
    const flags = (row) => element("span", {}, ...row.flags.flatMap(
      (flag) => [element("span", { className: "flag", title: payload.flags[flag] }, flag), " "]));
    const some = (key) => rows.some((row) => row[key]);
    fill("ranked", [
      { heading: "Feature", content: (row) => element("button", { type: "button", onclick: open(row) }, row.label) },
      { heading: chosen.metric.toUpperCase(), numeric: true, content: (row) => number(row.estimate) },
      { heading: "", content: (row) => track(row, low, high) },
      payload.interval && {
        heading: payload.interval, numeric: true,
        content: (row) => (row.low === null ? "" : `${number(row.low)} to ${number(row.high)}`),
      },
      some("floor") && { heading: "Noise floor", numeric: true, content: (row) => number(row.floor) },
      some("where") && { heading: "From \u2192 to", content: (row) => row.where },
      some("off") && { heading: "Off the curve", content: (row) => row.off },
      some("p") && { heading: "p flat", numeric: true, content: (row) => row.p },
      some("family") && { heading: "Family", content: (row) => row.family ?? "" },
      rows.some((row) => row.flags.length) && { heading: "Flags", content: flags },
    ].filter(Boolean), rows);
  }

  function showTables() {
    for (const [id, headings, all] of tables) {
      const keys = ["group", "metric", ...(id === "quality" ? [] : ["model"]), ...(id === "sensitivity" ? ["feature"] : [])];
      const rows = matching(all, ...keys);
      const columns = headings.map((heading, i) => ({
        heading,
        numeric: rows.every((row) => /^([-+<]?[\d.][\d.e+-]*( to .*)?)?$/.test(row[`c${i}`])),
        content: (row) => row[`c${i}`],
      }));
      fill(id, columns.filter((column) => !rows.length || rows.some(column.content)), rows);
    }
  }

  const views = {};
  async function embed(id, spec) {
    views[id]?.finalize();
    views[id] = await vegaEmbed(byId(id).appendChild(element("div", {})), spec, { actions: false, renderer: "svg", logLevel: 1 });
    while (byId(id).children.length > 1) byId(id).firstChild.remove();
  }

  // Fill a template with rows, the order of their labels and the metric's name, to its box's width.
  async function draw(id, template, rows, { only, height } = {}) {
    if (!byId(id)) return;
    if (!rows.length) return byId(id).replaceChildren(element("div", {}, "Nothing to draw for this choice."));
    const width = byId(id).clientWidth;
    const spec = JSON.parse(JSON.stringify(payload.templates[template]), (key, value) => {
      if (key === "title" && Array.isArray(value)) value[0] = value[0].replace("{what}", chosen.metric.toUpperCase());
      if (key === "y" && value.field === "label") value.scale.domain = distinct(rows, "label");
      if (value?.legend?.columns && width < 500) value.legend.columns = 4;
      if (only && value?.field === "model") {
        if (key === "yOffset") value.scale.domain = [only];
        else if (value.scale) value.legend = null;
      }
      return value;
    });
    for (const name of Object.keys(spec.datasets)) spec.datasets[name] = rows.map((row) => ({ ...row }));
    Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } }, height && { height });
    spec.config.axis.labelLimit = width * 0.38;
    spec.config.legend.labelLimit = width / 4;
    await embed(id, spec);
  }

  async function showFeature() {
    const own = matching(data.estimates, "feature");
    byId("feature").textContent = own[0].label;
    const curve = matching(data.curves, "feature", "group", "model").map((row) => ({ ...row, marked: true }));
    byId("dependence").hidden = curve.every((row) => row.dependence === null);
    const levels = curve.some((row) => row.label !== null);
    await draw("curve", levels ? "levels" : "numeric", curve, { only: chosen.model, height: levels && { step: 30, for: "position" } });
    if (!data.history) return;
    const history = matching(data.history, "feature", "metric", "model");
    const places = distinct(history.filter((row) => row.estimate !== null), "where").filter(Boolean);
    byId("place").textContent = places.length > 1 ? ", each at its own extreme" : places.map((place) => `, ${place}`);
    await draw("history", "history", history, { only: chosen.model });
  }

  // In the ranked table's order. A nominal MUA means nothing without its two levels.
  function labelled(rows) {
    const rank = distinct(rankedRows(), "feature");
    return [...rows].sort((a, b) => rank.indexOf(a.feature) - rank.indexOf(b.feature)).map((row) => {
      if (row.kind !== "nominal" || row.metric !== "mua") return { ...row, name: row.label };
      const places = distinct(rows.filter((r) => r.feature === row.feature && r.estimate !== null), "where");
      const place = places.length > 1 ? "each at its own levels" : places[0];
      return { ...row, name: row.label, label: place ? `${row.label}: ${place}` : row.label };
    });
  }

  async function showCharts() {
    await draw("importance", "importance", labelled(matching(data.estimates, "metric", "group")));
    await draw("groups", "groups", labelled(matching(data.history ?? [], "metric", "model")));
    await draw("calibration", "calibration", matching(data.calibration, "group"));
  }

  // One drawing at a time, so that a quick second choice cannot be overtaken by the first.
  let queue = Promise.all(Object.entries(payload.fixed).map(([id, spec]) => embed(id, spec)));
  function show() {
    document.body.dataset.ready = "";
    const turn = (queue = queue.then(async () => {
      for (const key of ["metric", "model", "group"]) chosen[key] = byId(key).value;
      byId("meaning").textContent = payload.meanings[chosen.metric];
      document.querySelector(".chosen").textContent = `Model ${[chosen.model, chosen.group].filter(Boolean).join(", ")}.`;
      showRanked();
      showTables();
      await showFeature();
      await showCharts();
      if (queue === turn) document.body.dataset.ready = "yes";
    }));
    return turn;
  }

  let width = innerWidth;
  byId("controls").addEventListener("change", show);
  addEventListener("resize", () => width !== innerWidth && ((width = innerWidth), show()));
  addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((d) => (d.open = true)));
  show();
})();
