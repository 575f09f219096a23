// Making and updating nodes. Text only ever becomes text nodes and attribute values.

const UNSEEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu; // they could hide or reverse other text

// The handler is looked up at each event, so that `morph` can swap it.
function listen(node, name, handler) {
  if (!(node.handlers ??= {})[name]) node.addEventListener(name, (event) => node.handlers[name](event));
  node.handlers[name] = handler;
}

function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((pair) => node.style.setProperty(...pair));
    else if (typeof value === "function") listen(node, name, value);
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

// Makes a node like a fresh one by changing only what differs, so that the reader keeps their
// place, focus, selection and open sections. Children are matched by kind and `data-key`.
function morph(node, fresh) {
  const focused = document.activeElement, selection = getSelection();
  const ends = !selection.isCollapsed
    && [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  patch(node, fresh);
  // A row that changed places loses both.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  const isThere = (end, offset) => end.isConnected && offset <= (end.length ?? end.childNodes.length);
  if (ends && selection.isCollapsed && isThere(ends[0], ends[1]) && isThere(ends[2], ends[3])) {
    selection.setBaseAndExtent(...ends);
  }
}

function patch(node, fresh) {
  if (node instanceof Text) return patchText(node, fresh.data);
  if (node.renew) return node.renew(fresh); // it keeps state of its own
  if (node instanceof HTMLInputElement && node !== document.activeElement) node.value = fresh.value;
  for (const { name } of [...node.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === "style") node.style.cssText = value; // the page's policy forbids the attribute
    else node.setAttribute(name, value);
  }
  Object.entries(fresh.handlers ?? {}).forEach((pair) => listen(node, ...pair));
  const keyOf = (child) => `${child.nodeName} ${child.classList?.[0]} ${child.dataset?.key}`;
  const spare = new Map();
  for (const child of node.childNodes) spare.get(keyOf(child))?.push(child) ?? spare.set(keyOf(child), [child]);
  const children = [...fresh.childNodes].map((child) => {
    const old = spare.get(keyOf(child))?.shift();
    if (old) patch(old, child);
    return old ?? child;
  });
  [...spare.values()].flat().forEach((child) => child.remove());
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

// Word by word where the words correspond, so that a selection outlives a number that changes.
function patchText(node, text) {
  if (node.data === text) return;
  const [old, fresh] = [node.data, text].map((each) => each.split(" "));
  if (old.length !== fresh.length) return node.replaceData(0, node.length, text);
  let at = 0;
  fresh.forEach((word, n) => {
    if (word !== old[n]) node.replaceData(at, old[n].length, word);
    at += word.length + 1;
  });
}

// Calls back with the width once it is known, and when it changes.
function whenSized(node, draw) {
  new ResizeObserver(([{ contentRect }]) => contentRect.width && draw(contentRect.width)).observe(node);
  return node;
}
