// A stretch of time that can be zoomed. A view has a `range`, the `bounds` of its data, `show(range)`,
// `focus()`, the time to close in on, and perhaps `pick(at)`, for a click.

function moveView(view, middle, length) {
  const [first, last] = view.bounds, span = Math.min(Math.max(length, MINUTE), last - first);
  const from = Math.max(first, Math.min(middle - span / 2, last - span));
  view.show([from, from + span]);
}

function zoom(view, factor) {
  const [from, to] = view.range;
  moveView(view, factor < 1 ? view.focus() : (from + to) / 2, (to - from) * factor);
}

// `stretches` are pairs of a label and a range; the first is shown. `draw` is called at each change.
function zoomControls(view, stretches, draw, hint) {
  const presets = stretches.map(([label], n) => h("button", { click: () => view.show(stretches[n][1]) }, label));
  const pan = (sign) => {
    const [from, to] = view.range;
    moveView(view, sign > 0 ? to : from, to - from);
  };
  const moves = [["Earlier", "←", () => pan(-1)], ["Zoom in", "+", () => zoom(view, 0.4)],
    ["Zoom out", "−", () => zoom(view, 2.5)], ["Later", "→", () => pan(1)]];
  view.show = (range) => {
    view.range = range;
    presets.forEach((button, n) => button.setAttribute("aria-pressed", stretches[n][1] === range));
    draw();
  };
  view.show(stretches[0][1]);
  return h("div.controls", presets,
    h("span.whole", moves.map(([label, sign, click]) => h("button", { "aria-label": label, title: label, click }, sign))),
    h("span.dim", hint));
}

// Zooms to what a drag covers. `timeAt` gives the time under a pointer, and `onDrag` is told the
// stretch so far, or null.
function dragToZoom(node, view, timeAt, onDrag) {
  let start = null;
  const covered = (event) => start && Math.abs(event.clientX - start.x) > 8
    && [start.at, timeAt(event)].sort((a, b) => a - b);
  const end = () => onDrag(start = null);
  node.addEventListener("pointerdown", (event) => (start = { x: event.clientX, at: timeAt(event) }));
  node.addEventListener("pointermove", (event) => {
    if (!event.buttons || !covered(event)) return;
    node.setPointerCapture(event.pointerId); // only now, since it would take a click from a link
    onDrag(covered(event));
  });
  node.addEventListener("pointercancel", end);
  node.addEventListener("pointerup", (event) => {
    const range = covered(event);
    const clicked = !range && start?.at;
    end();
    if (range) view.show([range[0], Math.max(range[1], range[0] + MINUTE)]);
    else if (clicked) view.pick?.(clicked);
  });
  return node;
}
