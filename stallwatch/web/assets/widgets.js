// What every view is built of.

const ROWS_AT_ONCE = 15;

const badge = (tone, text = tone) => h(`span.badge.${tone}`, text);
const time = (at) => h("time", moment(at));
const bullets = (items) => h("ul", items.map((item) => h("li", item)));
const section = (title, ...body) => h("section", { "data-key": title }, h("h2", title), body);
const brief = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Each is a label, a value and perhaps a tone.
function tiles(...all) {
  const tile = ([label, value, tone]) => h(`div.${tone || "plain"}`, h("b", value), label);
  return h("div.tiles", all.filter(Boolean).map(tile));
}

function subjectLink(subject, href = `#subject/${subject.key}`) {
  return h("a", { href }, brief(subject.name, 90), h("small.dim", ` ${brief(whereabouts(subject), 60)}`));
}

const incidentLink = (incident, text) => h("a", { href: `#incident/${incident.id}` }, text);

const tables = new Map(); // how far each is unfolded and how it is sorted, which outlives a refresh

// Shows more rows on request, so that a long table costs nothing until it is read.
// A heading that ends in a colon is repeated in each row on a narrow screen.
// `orders` holds a comparison for each heading to sort by; the first is the default.
function table(headings, items, cellsOf, options = {}) {
  const { keyOf, orders = {}, name = `${headings}`, rows = ROWS_AT_ONCE } = options;
  const state = { rows, by: Object.keys(orders)[0], sign: 1, ...tables.get(name) };
  const change = (changes) => ({ currentTarget }) => {
    tables.set(name, { ...state, ...changes });
    morph(currentTarget.closest(".table"), table(headings, items, cellsOf, options));
  };
  const heading = (text) => {
    const label = text.replace(/:$/, ""), isUsed = text === state.by;
    if (!orders[text] || items.length < 2) return h("th", label);
    const click = change({ by: text, sign: isUsed ? -state.sign : 1 });
    const sort = isUsed ? (state.sign > 0 ? "descending" : "ascending") : null;
    return h("th.sorts", { "aria-sort": sort }, h("button", { click }, label));
  };
  const label = (n) => ({ "data-label": headings[n].endsWith(":") ? headings[n] : null });
  const row = (item) => h("tr", { "data-key": keyOf?.(item) }, cellsOf(item).map((c, n) => h("td", label(n), c)));
  const sorted = state.by ? items.toSorted((a, b) => state.sign * orders[state.by](a, b)) : items;
  const left = items.length - state.rows;
  return h("div.table.card",
    h("table", h("thead", h("tr", headings.map(heading))), h("tbody", sorted.slice(0, state.rows).map(row))),
    left > 0 && h("button", { click: change({ rows: state.rows + 4 * ROWS_AT_ONCE }) }, `Show more (${number(left)} left)`));
}

const searches = new Map(); // by placeholder, so that going back finds the search as it was left

function searchable(placeholder, items, textOf, show) {
  function results() {
    const words = (searches.get(placeholder) ?? "").toLowerCase().split(/\s+/);
    const found = items.filter((item) => words.every((w) => textOf(item).toLowerCase().includes(w)));
    return found.length ? show(found) : h("p.dim", "Nothing matches.");
  }
  const input = h("input", { type: "search", placeholder, "aria-label": placeholder, input: ({ target }) => {
    searches.set(placeholder, target.value);
    refill(target.nextSibling, results());
  } });
  input.value = searches.get(placeholder) ?? "";
  return [input, h("div", results())];
}
