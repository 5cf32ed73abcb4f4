// What the reader has chosen. It lives in the URL's fragment, so Back and bookmarks keep it.

const MENUS = ["outcome", "metric", "model", "group"];
const chosen = {};

const content = () => payload.outcomes.find((one) => one.outcome === chosen.outcome);
const rowsOf = (table) => content().tables[table]?.rows ?? [];
const metric = () => content().metrics.get(chosen.metric);

// A row without a group belongs to every group.
const matching = (rows, ...keys) => rows.filter((row) => keys.every((key) => !row[key] || row[key] === chosen[key]));

// A table or a chart that is laid out whole, for the chosen model and group.
const inView = (kind, id) => matching(content().views, "model", "group").find((view) => view[kind][id])?.[kind][id];

// A comparison can set a model of all rows beside models of each group.
const isPooled = () => Boolean(chosen.group) && matching(rowsOf("ranked"), "model").every((row) => !row.group);

function readChoice() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of MENUS) {
    const options = [...byId(key).options];
    const option = options.find((one) => one.value === given.get(key)) ?? options.find((one) => one.defaultSelected) ?? options[0];
    byId(key).value = chosen[key] = option?.value ?? "";
  }
  const rows = rowsOf("ranked");
  const named = rows.find((row) => row.feature === given.get("feature"));
  chosen.feature = (named ?? matching(rows, "model", "group")[0] ?? rows[0]).feature;
}

// The feature on show stays, whatever else is chosen.
function choose(key, value) {
  const given = new URLSearchParams(location.hash.slice(1));
  given.set("feature", chosen.feature);
  given.set(key, value);
  location.hash = given.toString();
}

function described(...keys) {
  const texts = {
    outcome: chosen.outcome,
    unit: content().unit,
    metric: metric().label,
    model: content().models.get(chosen.model),
    group: chosen.group && !(keys.includes("model") && isPooled()) && `${payload.by} ${chosen.group}`,
    feature: matching(rowsOf("ranked"), "feature")[0].label,
  };
  return keys.map((key) => texts[key]).filter(Boolean).join(", ");
}

const whyNoGroups = () => `The ${described("model")} has no value for each ${payload.by}. Choose another model.`;

function whyNothing() {
  if (!matching(rowsOf("ranked"), "model", "group").length) return `There is no result for ${described("model", "group")}.`;
  if (!matching(rowsOf("ranked"), "model", "metric").length) return `The ${described("model")} has no ${metric().label.toLowerCase()}. Choose another model, or another number under Show.`;
  return "There is nothing here for this choice: the feature is absent, constant or withheld, or lacks this number.";
}
