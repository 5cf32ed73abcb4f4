// What the reader has chosen. It lives in the URL's fragment, so Back and bookmarks keep it.
const MENUS = ["metric", "model", "group"];
const chosen = {};

// A row without a group belongs to every group.
const matching = (rows, ...keys) => rows.filter((row) => keys.every((key) => !row[key] || row[key] === chosen[key]));

function readChoice() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of MENUS) {
    const options = [...byId(key).options];
    const option = options.find((one) => one.value === given.get(key)) ?? options.find((one) => one.defaultSelected) ?? options[0];
    byId(key).value = chosen[key] = option?.value ?? "";
  }
  const named = data.estimates.some((row) => row.feature === given.get("feature"));
  const leading = matching(data.estimates, ...MENUS)[0] ?? data.estimates[0];
  chosen.feature = named ? given.get("feature") : leading.feature;
}

function choose(key, value) {
  const given = new URLSearchParams(location.hash.slice(1));
  given.set(key, value);
  location.hash = given.toString();
}

function described(...keys) {
  const texts = {
    metric: payload.metrics[chosen.metric].name,
    model: `model ${chosen.model}`,
    group: chosen.group && `${payload.by} ${chosen.group}`,
  };
  return keys.map((key) => texts[key]).filter(Boolean).join(", ");
}
