// Charts that share one stretch of time and one cursor.

const PLOT = { left: 58, right: 8, top: 20, bottom: 154 };
const KEYS = "Arrow keys read it; + and - zoom.";

// A point stands for the steps from `from` to `to`, and holds their least and greatest values.
function pointsOf(trace) {
  let at = 0;
  const gaps = new Set(trace.gaps);
  return (trace.points ??= trace.steps.map((step, n) => {
    at += step;
    return { n, from: at, to: at + trace.widths[n], afterGap: gaps.has(n) };
  }));
}

function linesOf(subject, key) {
  const { lines, usual, limit } = data.charts[key];
  const of = (labels, tone) => Object.entries(labels).map(([name, label], n) => ({
    label: wordFor(subject, name, label),
    tone: tone ?? `line${n}`,
    isGuide: Boolean(tone),
    high: subject.trace?.highs[name],
    low: (point) => subject.trace.lows[name]?.[point] ?? subject.trace.highs[name][point],
  }));
  return [...of(lines), ...of(usual, "usual"), ...of(limit, "limit")].filter((line) => line.high);
}

function chartsOf(subject) {
  return Object.keys(data.charts).filter((key) => linesOf(subject, key).some((l) => !l.isGuide));
}

// Stretches with no missing value between their points.
function runsOf(points, line) {
  const runs = [[]];
  for (const point of points) {
    if (point.afterGap || line.high[point.n] === null) runs.push([]);
    if (line.high[point.n] !== null) runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

function valueTicks(least, most, unit) {
  const [factor, name] = scaleOf(Math.max(most, -least), unit);
  const rough = (most - least || Math.abs(most) || factor) / factor / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const nice = [1, 2, 5, 10].map((n) => n * power).find((each) => each >= rough * 0.7);
  const step = unit === "count" && Number.isInteger(most) ? Math.max(1, nice) : nice;
  const first = Math.floor(least / factor / step);
  const last = Math.max(first + 1, Math.ceil(most / factor / step - 1e-9));
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 });
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step)
    .map((value) => [value * factor, name || Math.abs(value) >= 1e15 ? number(value) + name : short.format(value)]);
}

function drawLine(points, line, x, y) {
  const edge = (run, value) => run.flatMap(({ n, from, to }) =>
    [from, to].map((at) => `${x(at).toFixed(1)},${y(value(n)).toFixed(1)}`));
  const runs = runsOf(points, line), top = (run) => edge(run, (n) => line.high[n]);
  const band = runs.map((run) => `M${[...top(run), ...edge(run, line.low).reverse()].join(" ")}Z`);
  return [
    h(`path.band.${line.tone}`, { d: band.join("") }),
    h(`path.${line.tone}`, { d: runs.map((run) => `M${top(run).join(" ")}`).join("") }),
  ];
}

// A mark has a time, a tone, and either a label or an end. Labels that would collide give way.
// Deploys have a row of their own, since those that matter lie just before an onset.
function drawMarks(marks, x, [from, to]) {
  const { top, bottom } = PLOT, above = [], within = [];
  return marks.filter((m) => (m.until ?? m.at) >= from && m.at <= to).map((mark) => {
    const at = x(Math.max(mark.at, from)), group = h(`g.${mark.tone}`);
    if (mark.until) {
      const width = x(Math.min(mark.until, to)) - at;
      return fill(group, {}, [h("rect", { x: at, width, y: top, height: bottom - top })]);
    }
    group.append(h("line", { x1: at, x2: at, y1: top - 12, y2: bottom }));
    const [taken, y] = mark.tone === "deploy" ? [within, top + 11] : [above, top - 5];
    const room = 6 * mark.label.length + 3;
    const isFree = (left) => left > 0 && left + room < x(to) + PLOT.right
      && taken.every(([a, b]) => left + room < a || left > b);
    const left = (mark.label === "onset" || taken === within ? [at - room] : []).concat(at + 3, at - room).find(isFree);
    if (left !== undefined) {
      taken.push([left, left + room]);
      group.append(h("text", left < at ? { x: at - 3, y, "text-anchor": "end" } : { x: left, y }, mark.label));
    }
    return group;
  });
}

function chart(place, title, view) {
  const [, key] = view.pairs[place], { unit } = data.charts[key];
  const legend = h("div.legend"), svg = h("svg", { role: "application", tabindex: 0, "aria-label": `${title}. ${KEYS}` });
  const cursor = h("rect.plain", { y: PLOT.top, height: PLOT.bottom - PLOT.top });
  const hair = h("line.plain", { y1: PLOT.top, y2: PLOT.bottom });
  let width = 0, all = [], shown = [], lines = [], x;

  function draw(newWidth = width) {
    if (!(width = newWidth)) return;
    const [from, to] = view.range, { left, right, top, bottom } = PLOT;
    const [subject] = view.pairs[place];
    all = pointsOf(subject.trace);
    shown = all.filter((point) => point.to >= from && point.from <= to);
    lines = linesOf(subject, key).filter((line) => shown.some(({ n }) => line.high[n] !== null));
    const known = (values) => values.filter((value) => value !== null);
    const values = lines.flatMap((l) => known(shown.flatMap(({ n }) => [l.high[n], l.low(n)])));
    const base = unit === "unknown" ? values[0] ?? 0 : 0; // zero may be nowhere near such a series
    const extreme = (pick) => values.reduce((a, b) => pick(a, b), base);
    const ticks = valueTicks(extreme(Math.min), extreme(Math.max), unit);
    const [least, most] = [ticks[0][0], ticks.at(-1)[0]];
    x = (at) => left + Math.min(1, Math.max(0, (at - from) / (to - from))) * (width - left - right);
    const y = (value) => bottom - ((value - least) / (most - least)) * (bottom - top);
    refill(svg,
      ticks.map(([value, label]) => [
        h("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
        h("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label)]),
      timeTicks(from, to, width / 90).filter(([at]) => x(at) < width - 18).map(([at, label]) =>
        h("text", { x: x(at), y: bottom + 16, "text-anchor": "middle" }, label)),
      drawMarks(view.marks, x, view.range),
      lines.map((line) => drawLine(shown, line, x, y)),
      cursor, hair);
    point(view.at);
  }

  // The legend gives the values under the cursor, or else each line's peak, and the baselines then.
  function point(at) {
    const away = (each) => Math.max(each.from - at, at - each.to, 0);
    const nearest = at && shown.reduce((a, b) => (away(b) < away(a) ? b : a), shown[0]);
    const isGap = nearest && all[nearest.n + (at > nearest.to)]?.afterGap !== false
      && away(nearest) > (view.range[1] - view.range[0]) / 100;
    const under = at ? (nearest && !isGap ? [nearest] : []) : shown;
    const height = ({ n }) => lines[0]?.high[n] ?? -Infinity;
    const peak = under.length ? [under.reduce((a, b) => (height(b) >= height(a) ? b : a))] : [];
    const words = (line) => {
      const highs = (line.isGuide ? peak : under).map(({ n }) => line.high[n]).filter((value) => value !== null);
      if (!highs.length) return line.isGuide ? "not known" : "no data";
      const high = highs.reduce((a, b) => Math.max(a, b)), low = at ? line.low(nearest.n) : high;
      return (low < high ? `${amount(low, unit)} to ` : "") + amount(high, unit);
    };
    const { from = at, to = at } = under[0] ?? {};
    const when = !lines.length ? "No data in this stretch." : !at ? "Peaks:" : from < to ? `${moment(from)} to ${clock(to)}` : moment(from, true);
    refill(legend, h("span", when),
      lines.map((l) => h(`span.${l.tone}`, h("i"), `${l.label} `, h("b", words(l)))));
    hair.style.display = at ? "" : "none";
    if (at && x) fill(hair, { x1: x(at), x2: x(at) });
  }

  function timeAt({ clientX }) {
    const [from, to] = view.range, offset = clientX - svg.getBoundingClientRect().left - PLOT.left;
    return from + Math.min(1, Math.max(0, offset / (width - PLOT.left - PLOT.right))) * (to - from);
  }

  function press(event) {
    const now = shown.findIndex(({ to }) => to >= view.at), stride = event.shiftKey ? 10 : 1;
    const goTo = (n) => view.point(shown[Math.max(0, Math.min(n, shown.length - 1))]?.from);
    const act = {
      ArrowLeft: () => goTo(now - stride), ArrowRight: () => goTo(now + stride),
      Home: () => goTo(0), End: () => goTo(Infinity),
      "+": () => zoom(view, 0.4), "=": () => zoom(view, 0.4), "-": () => zoom(view, 2.5),
      Enter: () => view.at && view.pick?.(view.at),
      Escape: () => view.point(null),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  fill(svg, {
    pointerdown: (event) => view.point(timeAt(event)),
    pointermove: (event) => view.point(timeAt(event)),
    pointerleave: (event) => event.pointerType === "mouse" && view.point(null), // a tap's values stay
    keydown: press,
    focus: () => {
      legend.setAttribute("aria-live", "polite");
      view.point(view.focus());
    },
    blur: () => legend.removeAttribute("aria-live"),
  });
  dragToZoom(svg, view, timeAt, (range) => {
    const [from, to] = range?.map(x) ?? [0, 0];
    fill(cursor, { x: from, width: to - from });
  });
  view.charts.push({ draw, point });
  return h("figure.card", h("figcaption", title), whenSized(h("div", svg), draw), legend);
}

// The stretch that the report keeps in detail, as far as the subject has data or an incident.
function around(subject, from, to) {
  const margin = Math.max(20 * MINUTE, (to - from) / 3);
  const start = Math.max(from - margin, Math.min(to - MINUTE, subject.first));
  return [start, Math.min(to + margin, Math.max(subject.last, to) + MINUTE)];
}

const wholeOf = (subject) => ["All its data", around(subject, subject.first, subject.last)];

// As the service matches them: `*`, `?` and `[...]`, on the whole of each part.
function covers(globs, subject) {
  const plain = (text) => text.replace(/[\\^$.+(){}|[\]]/g, "\\$&");
  const pattern = (glob) => glob.replace(/\[(!?)(\]?[^\]]*)\]|[^]/g, (all, not, set) =>
    (set ? `[${not && "^"}${plain(set)}]` : { "*": ".*", "?": "." }[all] ?? plain(all)));
  return Object.entries(globs).every(([part, glob]) => {
    try {
      return glob === subject[part] || new RegExp(`^${pattern(glob)}$`, "s").test(subject[part]);
    } catch {
      return false; // a range such as [z-a]
    }
  });
}

const deploysOf = (subject) => data.markers.filter(({ covering }) => covers(covering, subject))
  .map(({ at, label }) => ({ at, label: brief(label, 28), tone: "deploy" }));

// `stretches` are pairs of a label and a range; the first is shown. Charts are [subject, key].
// A refresh gives it new data, and the reader keeps their zoom, cursor and focus.
function chartSet(home, stretches, marks, charts, { others = [], pick } = {}) {
  const edges = stretches.flatMap(([, range]) => range), pairs = [...charts, ...others];
  const shown = { pairs, pick, marks: [...marks, ...deploysOf(home)], bounds: [Math.min(...edges), Math.max(...edges)] };
  const view = { ...shown, charts: [], at: null };
  const isInSight = (at) => at >= view.range[0] && at <= view.range[1];
  view.focus = () => [view.at, ...view.marks.map(({ at }) => at)].find(isInSight) ?? (view.range[0] + view.range[1]) / 2;
  view.point = (at) => {
    view.at = at;
    view.charts.forEach((each) => each.point(at));
  };
  const draw = () => {
    if (!isInSight(view.at)) view.at = null;
    view.charts.forEach((each) => each.draw());
  };
  const titles = pairs.map(([subject, key]) => data.charts[key].title + (subject === home ? "" : `: ${brief(subject.name, 60)}`));
  const figures = titles.map((title, n) => chart(n, title, view));
  const node = h("div.charts", { "data-key": [...titles, ...stretches.map(([label]) => label)] },
    zoomControls(view, stretches, draw, "Point or tap for values, and drag to zoom. A break is missing data."),
    h("div.grid", figures.slice(0, charts.length)),
    others.length && h("details", h("summary", count(others.length, "more chart")), h("div.grid", figures.slice(charts.length))));
  function renew(fresh) {
    const preset = stretches.findIndex(([, range]) => range === view.range);
    Object.assign(stretches, fresh.stretches);
    Object.assign(view, fresh.shown);
    view.show(stretches[preset]?.[1] ?? view.range);
  }
  return Object.assign(node, { shown, stretches, renew });
}
