// Fills the page for the reader's choice.

const LEADING = 8;

function showSentences() {
  const said = matching(content().sentences, "model", "group");
  for (const list of document.querySelectorAll("[data-sentences]")) {
    const items = said
      .filter((one) => one.table === list.dataset.sentences)
      .map(({ text, caution }) => element("li", {}, text, element("span", { class: "caution" }, caution ? ` ${caution}` : "")));
    list.replaceChildren(...(items.length ? items : [element("li", {}, whyNothing())]));
    if (list.dataset.sentences === "cautions") byId("cautions").hidden = !items.length;
  }
  for (const node of document.querySelectorAll("[data-says]")) node.textContent = described(...node.dataset.says.split(" "));
  for (const node of document.querySelectorAll("[data-title]")) node.textContent = content().tables[node.dataset.title].title;
  byId("meaning").textContent = metric().meaning;
}

function placeOf(rows) {
  const places = distinct(rows.filter((row) => row.estimate !== null && row.where), "where");
  return places.length > 1 ? "each at its own place" : places[0];
}

// In the ranked table's order. An effect of levels means nothing without its two levels.
function labelled(rows, always, table = "ranked") {
  const rank = distinct([...matching(rowsOf(table), "model", "group"), ...rows], "feature");
  return rank.flatMap((feature) => {
    const own = rows.filter((row) => row.feature === feature);
    const place = (always || own[0]?.kind !== "numeric") && placeOf(own);
    return own.map((row) => ({ ...row, name: row.label, label: place ? `${row.label}: ${place}` : row.label }));
  });
}

async function showAnswer() {
  const together = rowsOf("overall").length > 0;
  const table = together ? "overall" : "ranked";
  const rows = payload.regions
    ? matching(rowsOf("ranked"), "metric").map((row) => ({ ...row, label: row.group }))
    : labelled(matching(rowsOf(table), "metric", "model", "group").slice(0, LEADING), true, table);
  const title = payload.regions ? `${described("feature")}, by region` : "The leading effects";
  const about = described("metric", "model", ...(payload.regions || together ? [] : ["group"])) + (together ? ", all groups together" : "");
  await draw("leading", "dots", rows, { only: chosen.model, title, about, step: 26 });
}

async function showFeature() {
  const only = chosen.model;
  const title = described("feature");
  const groups = payload.regions ? [] : ["group"];
  const curve = matching(rowsOf("points"), "feature", "model", ...groups)
    .map((row) => ({ ...row, marked: !row.group || row.group === chosen.group }));
  byId("dependence").hidden = curve.every((row) => row.dependence === null);
  const template = curve.some((row) => row.label !== null) ? "levels" : "numeric";
  await draw("curve", template, curve, { only, title, about: described("model", ...groups), step: 30 });

  chosen.within = matching(rowsOf("ranked"), "group")[0]?.within;
  const history = matching(rowsOf("history"), "feature", "metric", "model", "within");
  const about = [described("metric", "model"), chosen.within, placeOf(history)].filter(Boolean).join(", ");
  await draw("timeline", "history", history, { only, what: metric().compared, title: `${title}, by ${payload.by}`, about, acrossGroups: true });
}

async function showOthers() {
  const contrasts = matching(rowsOf("contrasts"), "model")
    .map((row) => ({ ...row, label: [`${row.label}: ${row.ends}`, row.group].filter(Boolean).join(", ") }));
  await draw("contrast", "dots", contrasts, { only: chosen.model, what: "Contrast", title: "Contrasts", about: described("model"), step: 24 });

  const everyModel = labelled(matching(rowsOf("ranked"), "metric", "group"));
  await draw("importance", "dots", everyModel, { title: "Every model's effects", about: described("metric", "group") });

  const grouped = rowsOf("history").length > 0;
  const overGroups = labelled(matching(rowsOf(grouped ? "history" : "ranked"), "metric", "model"));
  const options = { what: grouped ? metric().compared : undefined, about: described("metric", "model") };
  await draw("groups", "boxes", overGroups, { ...options, title: `Effects by ${payload.by}`, acrossGroups: true });
  const families = overGroups.filter((row) => row.family).map((row) => ({ ...row, label: row.family }));
  await draw("families", "boxes", families, { ...options, title: "Effects by family" });
  await draw("calibrated", "calibration", matching(rowsOf("calibration"), "group"), { title: "Calibration", about: described("group") });
}

// One drawing at a time, so that a quick second choice cannot be overtaken by the first.
let queue = Promise.resolve();
function show() {
  document.body.dataset.ready = "";
  const turn = (queue = queue.catch(console.error).then(async () => {
    readChoice();
    showSentences();
    keepingFocus(() => tables.forEach((fill) => fill()));
    for (const { id } of document.querySelectorAll(".laid-out .chart")) await drawLaidOut(id, inView("charts", id));
    await showAnswer();
    await new Promise((painted) => setTimeout(painted));
    await showFeature();
    await showOthers();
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
