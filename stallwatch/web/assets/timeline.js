// The fleet's incidents: a lane for each subject, and a table.

const MOST_LANES = 300, LANES_IN_SIGHT = 18;

const causesOf = (incident) => incident.causes.join(" → ");
const toldOf = (incident) => incident.messages.find((message) => message.seq === incident.main);
const endOf = (incident) => incident.resolved ?? data.last;

// The message to act on: for the service the latest, and else the first of the cause that stood longest.
function mainOf(incident) {
  const { messages, main } = incident;
  const told = messages.filter(({ seq, status }) => seq >= main && status !== "resolved");
  const stood = ({ cause }) => told.reduce((sum, each, n) =>
    sum + (each.cause === cause ? (told[n + 1]?.at ?? endOf(incident)) - each.at : 0), 0);
  return (data.live ? told.at(-1) : told.toSorted((a, b) => stood(b) - stood(a))[0]) ?? messages[0];
}

function timeline(incidents, faults = []) {
  const first = incidents.reduce((at, incident) => Math.min(at, incident.onset), data.first);
  const share = (at) => Math.min(1, Math.max(0, (at - first) / (data.last - first || 1)));
  const place = (from, to) => ({ left: `${100 * share(from)}%`, width: `${100 * (share(to) - share(from))}%` });
  const lanes = new Map();
  const add = (subject, bar) => lanes.get(subject)?.push(bar) ?? lanes.set(subject, [bar]);
  for (const incident of incidents) {
    const { onset, paged, severity, subject, id } = incident, end = endOf(incident);
    const told = `${paged ? (100 * (paged - onset)) / (end - onset || 1) : 100}%`;
    const title = `${causesOf(incident)}, ${severity}, from ${moment(onset)} for ${duration(end - onset)}`;
    const style = { ...place(onset, end), "--told": told };
    add(subject, h(`a.bar.${severity}`, { href: `#incident/${id}`, title, style }));
  }
  for (const { subject, start, end } of faults.filter((fault) => fault.subject)) {
    add(subject, h("i.bar.fault", { title: "Labelled fault", style: place(start, end) }));
  }
  const axis = whenSized(h("div.track"), (width) => refill(axis,
    timeTicks(first, data.last, width / 70).map(([at, text]) => h("span", { style: { left: place(at, at).left } }, text))));
  const rows = [...lanes].slice(0, MOST_LANES).map(([subject, bars]) =>
    h("div.lane", subjectLink(subject), h("div.track", bars)));
  const together = lanes.size > LANES_IN_SIGHT
    && h("div.lane", h("b", "All together"), h("div.track", [...lanes.values()].flat().map((bar) => bar.cloneNode())));
  const key = "Each bar runs from onset to resolution, and turns solid at the page."
    + (faults.length ? " A thin line below is a labelled fault." : "")
    + (lanes.size > LANES_IN_SIGHT ? ` Scroll for ${number(rows.length)} subjects.` : "")
    + (lanes.size > MOST_LANES ? " Search to see the others." : "");
  return h("div.card.timeline", h("div.lane", h("span"), axis), together, h("div.lanes", rows), h("p.dim", key));
}

function incidentTable(incidents) {
  return table(["Told at", "Severity", "Cause", "Subject", "Lasted:", "Summary"], incidents, (incident) => [
    time(toldOf(incident).at),
    badge(incident.severity),
    incidentLink(incident, incident.causes.map((cause, n) => [n && " → ", h("span.whole", cause)])),
    subjectLink(incident.subject),
    h("span.whole", duration(endOf(incident) - incident.onset), !incident.resolved && ", open"),
    brief(mainOf(incident).summary, 220),
  ]);
}
