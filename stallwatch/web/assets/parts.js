// What every view is built of. Text only ever becomes text nodes and attribute values.

const ROWS_AT_ONCE = 15;
const UNSEEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu; // they could hide or reverse other text

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((pair) => node.style.setProperty(...pair));
    else if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  const spelled = (text) => text.replace(UNSEEN, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child instanceof Node ? child : spelled(String(child)));
  }
  return node;
}

// `h("p.dim", text)`, or with attributes first.
function h(kind, ...rest) {
  const [tag, ...classes] = kind.split(".");
  const node = ["svg", "g", "path", "line", "rect", "text"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const badge = (tone, text = tone) => h(`span.badge.${tone}`, text);
const time = (at) => h("time", moment(at));
const bullets = (items) => h("ul", items.map((item) => h("li", item)));
const section = (title, ...body) => h("section", h("h2", title), body);
const brief = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Each is a label, a value and perhaps a tone.
function tiles(...all) {
  const tile = ([label, value, tone]) => h(`div.${tone || "plain"}`, h("b", value), label);
  return h("div.tiles", all.filter(Boolean).map(tile));
}

function subjectLink(subject) {
  const where = h("small.dim", ` ${brief(whereabouts(subject), 60)}`);
  return h("a", { href: `#subject/${subject.key}` }, brief(subject.name, 90), where);
}

const incidentLink = (incident, text) => h("a", { href: `#incident/${incident.id}` }, text);

const extents = new Map(); // by headings, so that a refresh does not fold a table up again

// Shows more rows on request, so that a long table costs nothing until it is read.
// A heading that ends in a colon is repeated in each row on a narrow screen.
function table(headings, items, cellsOf) {
  const body = h("tbody"), more = h("button", { click: () => {
    extend(4 * ROWS_AT_ONCE);
    extents.set(`${headings}`, body.rows.length);
  } });
  const label = (n) => ({ "data-label": headings[n].endsWith(":") ? headings[n] : null });
  function extend(rows) {
    const next = items.slice(body.rows.length, body.rows.length + rows);
    body.append(...next.map((item) => h("tr", cellsOf(item).map((c, n) => h("td", label(n), c)))));
    more.hidden = body.rows.length === items.length;
    more.textContent = `Show more (${number(items.length - body.rows.length)} left)`;
  }
  extend(extents.get(`${headings}`) ?? ROWS_AT_ONCE);
  const head = h("thead", h("tr", headings.map((text) => h("th", text.replace(/:$/, "")))));
  return h("div.card", h("table", head, body), more);
}

const searches = new Map(); // by placeholder, so that going back finds the search as it was left

function searchable(placeholder, items, textOf, show) {
  const results = h("div");
  const input = h("input", { type: "search", placeholder, "aria-label": placeholder, input: find });
  function find() {
    searches.set(placeholder, input.value);
    const words = input.value.toLowerCase().split(/\s+/);
    const found = items.filter((item) => words.every((w) => textOf(item).toLowerCase().includes(w)));
    refill(results, found.length ? show(found) : h("p.dim", "Nothing matches."));
  }
  input.value = searches.get(placeholder) ?? "";
  find();
  return [input, results];
}

// Calls back with the width once it is known, and when it changes.
function whenSized(node, draw) {
  new ResizeObserver(([{ contentRect }]) => contentRect.width && draw(contentRect.width)).observe(node);
  return node;
}
