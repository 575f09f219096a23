// One incident: what was said, and the charts that prove it.

const MOST_PROOFS = 6;

const endTone = (incident) => (incident.gone ? "info" : "good"); // to vanish is not to recover

function marksOf(incident) {
  const { onset, paged, resolved, severity } = incident;
  return [
    paged ? { at: paged, label: "page", tone: toldOf(incident).severity } : { at: toldOf(incident).at, label: "noted", tone: "info" },
    { at: onset, label: "onset", tone: "plain.onset" },
    resolved && { at: resolved, label: incident.gone ? "gone" : "resolved", tone: endTone(incident) },
    { at: onset, until: endOf(incident), tone: severity },
  ].filter(Boolean);
}

// A cause may lie with another subject: its dead-letter queue, or the pool that it waits for.
function proofsOf(incident, followers) {
  const home = incident.subject;
  const proves = (key) => incident.causes.some((cause) => data.proofs[cause]?.includes(key));
  const own = chartsOf(home).filter(proves);
  const others = [...data.subjects.filter((s) => s.source === home), ...followers.map((f) => f.subject)];
  const borrowed = others.flatMap((subject) => chartsOf(subject)
    .filter((key) => proves(key) && !chartsOf(home).includes(key)).map((key) => [subject, key]));
  const proofs = [...borrowed.slice(0, 2), ...own.map((key) => [home, key])].slice(0, MOST_PROOFS);
  const findings = incident.messages.flatMap((message) => message.findings);
  const context = data.subjects.filter((s) => s !== home && s.cluster === home.cluster && s.trace?.highs.value
    && findings.some((text) => text.startsWith(`${s.name} `)));
  return [
    ...(proofs.length ? proofs : chartsOf(home).slice(0, 2).map((key) => [home, key])),
    ...context.map((subject) => [subject, "value"]),
  ];
}

function incidentCharts(incident, followers) {
  const { subject, onset } = incident, proofs = proofsOf(incident, followers);
  if (!proofs.length) return null;
  const told = toldOf(incident).at, isLong = endOf(incident) - told > 2 * HOUR;
  const stretches = [
    // A series is unusual only beside its usual days.
    subject.trace?.highs.value && ["With the days before", around(onset - 2 * DAY, endOf(incident))],
    ["This incident", around(onset, endOf(incident))],
    isLong && ["Its start", around(onset, told)],
    ["Whole replay", around(data.first, data.last)],
  ].filter(Boolean);
  const rest = chartsOf(subject).filter((key) => !proofs.some(([s, k]) => s === subject && k === key));
  return chartSet(subject, stretches, marksOf(incident), proofs, rest.map((key) => [subject, key]));
}

function messageCards({ findings, facts, advice, labels, runbook }) {
  const part = (title, items) => items.length && [h("h3", title), bullets(items)];
  const link = /^https?:\/\//i.test(runbook) ? h("a", { href: runbook, rel: "noreferrer" }, runbook) : runbook;
  const cards = [
    [part("Findings", findings), facts && [h("h3", "Facts"), h("p", facts)], part("Labels", labels)],
    [part("Do", advice.do), part("Avoid", advice.avoid), runbook && [h("h3", "Runbook"), h("p", link)]],
  ];
  return h("div.grid", cards.filter((card) => card.some(Boolean)).map((card) => h("div.card", card)));
}

function historyOf(incident) {
  const row = (message) => {
    const { at, status, severity, cause, summary, seq } = message;
    const line = [h("time", moment(at, true)), " ", status === "resolved" ? badge(endTone(incident), status) : badge(severity),
      status !== "resolved" && ` ${status} as ${cause}:`, ` ${summary}`];
    const isTold = seq === mainOf(incident).seq || status === "resolved";
    return isTold ? h("p", line) : h("details", h("summary", line), messageCards(message));
  };
  return h("div.card", incident.messages.map(row),
    incident.unlisted && h("p.dim", `${count(incident.unlisted, "earlier update")} not shown.`),
    h("p.dim", `Incident ${incident.id}`));
}

function incidentView(incident) {
  const { subject, onset, paged, resolved, severity } = incident;
  const main = mainOf(incident), told = toldOf(incident);
  // A restarted service knows only the last message of what was open.
  const verb = told.seq && told === incident.messages[0] ? "Updated"
    : paged ? `Paged as ${told.severity}` : "Noted without a page";
  const delay = told.at > onset ? `${duration(told.at - onset)} later` : "at once";
  const leader = data.incidents.find((each) => each.id === incident.leader);
  const followers = data.incidents.filter((each) => each.leader === incident.id);
  return [
    h("h1", badge(severity), ` ${causesOf(incident)} on `, subjectLink(subject)),
    h("p.lede", main.summary),
    leader && h("p", "It did not page by itself, being part of ",
      incidentLink(leader, `${causesOf(leader)} on ${leader.subject.name}`), "."),
    tiles(
      [`Onset, ${day(onset)}`, clock(onset, true)],
      [`${verb}, ${delay}`, clock(told.at, true), told.severity],
      resolved
        ? [`${incident.gone ? "Closed as gone" : "Resolved"}, ${duration(resolved - onset)} after onset`,
          clock(resolved, true), endTone(incident)]
        : [`after ${duration(data.last - onset)}`, "Still open"]),
    incidentCharts(incident, followers),
    messageCards(main),
    followers.length && section("Joined to this page", incidentTable(followers)),
    section("Messages", historyOf(incident)),
  ];
}
