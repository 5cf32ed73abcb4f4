// Fills the page for the reader's choice.
const LEADING = 8;

function showSentences() {
  const said = matching(payload.sentences, "model", "group");
  for (const list of document.querySelectorAll("[data-sentences]")) {
    const items = said.filter((one) => one.list === list.dataset.sentences).map(({ text, flags }) =>
      element("li", {}, text, ...flags.map((flag) => element("span", { class: "caution" }, ` ${payload.flags[flag].split(". ")[0].replace(/\.?$/, ".")}`))));
    list.replaceChildren(...(items.length ? items : [element("li", {}, "Nothing can be said for this choice.")]));
  }
  for (const node of document.querySelectorAll("[data-says]")) node.textContent = described(...node.dataset.says.split(" "));
  byId("meaning").textContent = payload.metrics[chosen.metric].meaning;
}

// In the ranked table's order. An effect of levels means nothing without its two levels.
function labelled(rows, always) {
  const rank = distinct(matching(data.estimates, "metric", "model", "group"), "feature");
  const places = Map.groupBy(rows.filter((row) => row.estimate !== null && row.where), (row) => row.feature);
  return [...rows].sort((a, b) => rank.indexOf(a.feature) - rank.indexOf(b.feature)).map((row) => {
    const own = always || row.kind !== "numeric" ? distinct(places.get(row.feature) ?? [], "where") : [];
    const place = own.length > 1 ? "each at its own place" : own[0];
    return { ...row, name: row.label, label: place ? `${row.label}: ${place}` : row.label };
  });
}

const comparedName = () => (chosen.metric === "mua" ? payload.common : undefined);

async function showAnswer() {
  const rows = payload.regions
    ? matching(data.estimates, "metric").map((row) => ({ ...row, label: row.group }))
    : labelled(matching(data.estimates, "metric", "model", "group").slice(0, LEADING), true);
  const title = payload.regions ? described("model") : described("model", "group");
  await draw("leading", "dots", rows, { only: chosen.model, title, step: 26 });
}

async function showFeature() {
  const own = matching(data.estimates, "feature");
  byId("feature").textContent = own[0].name;
  const curve = matching(data.curves, "feature", "model", ...(payload.regions ? [] : ["group"]))
    .map((row) => ({ ...row, marked: !row.group || row.group === chosen.group }));
  byId("dependence").hidden = curve.every((row) => row.dependence === null);
  const template = curve.some((row) => row.label !== null) ? "levels" : "numeric";
  await draw("curve", template, curve, { only: chosen.model, title: described("model", "group"), step: 30 });
  if (!data.history) return;
  chosen.within = matching(own, "group")[0]?.within;
  const history = matching(data.history, "feature", "metric", "model", "within");
  const places = distinct(history.filter((row) => row.estimate !== null), "where");
  const title = [described("model"), chosen.within, places.length > 1 ? "each at its own place" : places[0]].filter(Boolean).join(", ");
  await draw("history", "history", history, { only: chosen.model, what: comparedName(), title });
}

async function showOthers() {
  await draw("importance", "dots", labelled(matching(data.estimates, "metric", "group")), { title: described("group") });
  const overGroups = matching(data.history ?? data.estimates, "metric", "model");
  const options = { what: data.history && comparedName(), title: described("model") };
  await draw("groups", "boxes", labelled(overGroups), options);
  await draw("families", "boxes", labelled(overGroups).filter((row) => row.family).map((row) => ({ ...row, label: row.family })), options);
  await draw("calibration", "calibration", matching(data.calibration, "group"), { title: described("group") });
}

// One drawing at a time, so that a quick second choice cannot be overtaken by the first.
let queue = Promise.resolve();
function show() {
  document.body.dataset.ready = "";
  const turn = (queue = queue.then(async () => {
    readChoice();
    showSentences();
    keepingFocus(() => tables.forEach((fill) => fill()));
    await showAnswer();
    await new Promise((painted) => setTimeout(painted));
    await showFeature();
    await showOthers();
    for (const [id, spec] of Object.entries(payload.fixed)) if (!views[id]) await embed(id, spec);
    if (queue === turn) document.body.dataset.ready = "yes";
  }));
}

async function copyMethods() {
  getSelection().selectAllChildren(byId("methods"));
  const copied = await navigator.clipboard?.writeText(byId("methods").textContent).then(() => true, () => false);
  byId("copied").textContent = copied ? "Copied." : "Selected: copy it with your keyboard.";
}

let lastWidth = innerWidth;
byId("controls").addEventListener("change", ({ target }) => {
  document.body.dataset.ready = "";
  choose(target.id, target.value);
});
byId("copy").addEventListener("click", copyMethods);
addEventListener("hashchange", show);
addEventListener("pageshow", show);
addEventListener("resize", () => {
  if (lastWidth !== innerWidth) show();
  lastWidth = innerWidth;
});
