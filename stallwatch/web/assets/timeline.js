// The fleet's incidents: a lane for each subject, and a table.

const MOST_LANES = 300, LANES_IN_SIGHT = 18;
const SEVERITIES = ["info", "warning", "critical"];

const causesOf = (incident) => incident.causes.join(" → ");
const firstNoticeOf = (incident) => incident.messages.find((message) => message.seq === incident.main);
const endOf = (incident) => incident.resolved ?? data.last;
const lastedOf = (incident) => incident.lasted ?? Math.max(0, data.last - incident.onset);
const lastedWords = (incident) => (incident.resolved ? incident.lastedWords : duration(lastedOf(incident)));

// The message to act on: for the service how it stands now, and else the first of the cause that stood longest.
function mainOf(incident) {
  const { messages, main } = incident;
  const told = messages.filter(({ seq, status }) => seq >= main && status !== "resolved");
  const stood = ({ cause }) => told.reduce((sum, each, n) =>
    sum + (each.cause === cause ? (told[n + 1]?.at ?? endOf(incident)) - each.at : 0), 0);
  return (data.live ? incident.now ?? told.at(-1) : told.toSorted((a, b) => stood(b) - stood(a))[0]) ?? messages[0];
}

// Its links are not tab stops, since the table below has them all.
function lanesOf(incidents, faults, [from, to]) {
  const share = (at) => Math.min(1, Math.max(0, (at - from) / (to - from)));
  const place = (start, end) => ({ left: `${100 * share(start)}%`, width: `${100 * (share(end) - share(start))}%` });
  const lanes = new Map();
  const add = (subject, bar) => lanes.get(subject)?.push(bar) ?? lanes.set(subject, [bar]);
  for (const incident of incidents) {
    const { onset, paged, severity, subject, id } = incident, end = onset + lastedOf(incident);
    if (end < from || onset > to) continue;
    const told = `${paged ? (100 * (share(paged) - share(onset))) / (share(end) - share(onset) || 1) : 100}%`;
    const title = `${causesOf(incident)}, ${severity}, from ${moment(onset)} for ${lastedWords(incident)}`;
    const style = { ...place(onset, end), "--told": told };
    add(subject, h(`a.bar.${severity}`, { href: `#incident/${id}`, title, style, tabindex: -1, draggable: false }));
  }
  for (const { subject, start, end } of faults) {
    if (subject && end >= from && start <= to) add(subject, h("i.bar.fault", { title: "Labelled fault", style: place(start, end) }));
  }
  const axis = whenSized(h("div.track.axis"), (width) => refill(axis,
    timeTicks(from, to, width / 70).map(([at, text]) => h("span", { style: { left: place(at, at).left } }, text))));
  const rows = [...lanes].slice(0, MOST_LANES).map(([subject, bars]) =>
    h("div.lane", fill(subjectLink(subject), { tabindex: -1 }), h("div.track", bars)));
  const together = lanes.size > LANES_IN_SIGHT
    && h("div.lane", h("b", "All together"), h("div.track", [...lanes.values()].flat().map((bar) => bar.cloneNode())));
  const key = (lanes.size ? "Each bar runs from onset to recovery, and turns solid at the page." : "No incident in this stretch.")
    + (faults.length ? " A thin line below is a labelled fault." : "")
    + (lanes.size > LANES_IN_SIGHT ? ` Scroll for ${number(rows.length)} subjects.` : "")
    + (lanes.size > MOST_LANES ? " Search to see the others." : "");
  return [h("div.lane", h("span"), axis), together, h("div.lanes", rows), h("p.dim", key)];
}

function timeline(incidents, faults = []) {
  const first = incidents.reduce((at, incident) => Math.min(at, incident.onset), data.first);
  const view = { bounds: [first, Math.max(data.last, first + MINUTE)] }, body = h("div"), shade = h("i.shade");
  view.focus = () => {
    const [from, to] = view.range, middle = (from + to) / 2;
    const onsets = incidents.map(({ onset }) => onset).filter((at) => at >= from && at <= to);
    return onsets.sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle))[0] ?? middle;
  };
  const track = () => body.querySelector(".axis").getBoundingClientRect();
  const timeAt = ({ clientX }) => {
    const [from, to] = view.range, { left, width } = track();
    return from + Math.min(1, Math.max(0, (clientX - left) / width)) * (to - from);
  };
  dragToZoom(body, view, timeAt, (range) => {
    const [from, to] = view.range, { left, width } = track(), offset = left - body.getBoundingClientRect().left;
    const [start, end] = range?.map((at) => offset + (width * (at - from)) / (to - from)) ?? [0, 0];
    fill(shade, { style: { left: `${start}px`, width: `${end - start}px` } });
  });
  const draw = () => refill(body, lanesOf(incidents, faults, view.range), shade);
  return h("div.timeline.card", zoomControls(view, [["Whole replay", view.bounds]], draw, "Drag to zoom."), body);
}

const byName = (nameOf) => (a, b) => nameOf(a).localeCompare(nameOf(b));
const INCIDENT_ORDERS = {
  Severity: (a, b) => SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity)
    || !b.resolved - !a.resolved || lastedOf(b) - lastedOf(a),
  "Told at": (a, b) => firstNoticeOf(b).at - firstNoticeOf(a).at,
  Cause: byName(causesOf),
  Subject: byName(({ subject }) => subject.name),
  "Lasted:": (a, b) => lastedOf(b) - lastedOf(a),
};

function incidentTable(incidents, name = "incidents") {
  const cells = (incident) => [
    [badge(incident.severity), incident.now?.acknowledgedBy && h("small.dim.whole", "acknowledged")],
    incidentLink(incident, incident.causes.map((cause, n) => [n && " → ", h("span.whole", cause)])),
    subjectLink(incident.subject),
    time(firstNoticeOf(incident).at),
    h("span.whole", lastedWords(incident), !incident.resolved && ", open"),
    brief(mainOf(incident).summary, 220),
  ];
  const options = { name, keyOf: ({ id }) => id, orders: INCIDENT_ORDERS };
  return table(["Severity", "Cause", "Subject", "Told at", "Lasted:", "Summary"], incidents, cells, options);
}
