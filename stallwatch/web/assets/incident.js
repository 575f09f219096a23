// One incident: what was said, and the charts that prove it.

const MOST_PROOFS = 6;

const endTone = (incident) => (incident.resolution === "recovered" ? "good" : "info"); // to vanish is not to recover

function marksOf(incident) {
  const { onset, paged, resolved, severity } = incident, told = firstNoticeOf(incident);
  return [
    told.status !== "resolved" && (paged ? { at: paged, label: "page", tone: told.severity } : { at: told.at, label: "noted", tone: "info" }),
    { at: onset, label: "onset", tone: "plain.onset" },
    resolved && { at: resolved, label: incident.resolution === "gone" ? "gone" : "resolved", tone: endTone(incident) },
    { at: onset, until: onset + lastedOf(incident), tone: severity },
  ].filter(Boolean);
}

const followersOf = (incident) => data.incidents.filter((each) => each.leader === incident.id);

// A cause may lie with another subject: its dead-letter queue, the total of all queues, or the
// pool that it waits for.
function witnessesOf(incident) {
  const home = incident.subject;
  const isTotal = ({ system, cluster, name }) => name === "(all queues)" && system === home.system && cluster === home.cluster;
  return [...new Set([...data.subjects.filter((s) => s.source === home || isTotal(s)), ...followersOf(incident).map((f) => f.subject)])];
}

// A claim about one kind of job is proved by that kind's charts.
function proofsOf(incident) {
  const home = incident.subject, { cause, culprit, findings: claimed } = mainOf(incident);
  const keys = [...new Set([cause, ...incident.causes].flatMap((each) => data.proofs[each] ?? []))];
  const proving = (subject) => keys.filter((key) => chartsOf(subject).includes(key));
  const pairs = (subject, own) => own.map((key) => [subject, key]);
  const parts = home.parts.filter(({ kind, name }) => (kind ? name === culprit : claimed.some((text) => text.startsWith(`${name} is at`))));
  const ofParts = parts.flatMap((part) => pairs(part, proving(part).length ? proving(part) : chartsOf(part)));
  const borrowed = witnessesOf(incident).flatMap((s) => pairs(s, proving(s).filter((key) => !chartsOf(home).includes(key))));
  const proofs = [...ofParts, ...borrowed.slice(0, 2), ...pairs(home, proving(home))].slice(0, MOST_PROOFS);
  const findings = incident.messages.flatMap((message) => message.findings);
  const context = data.subjects.filter((s) => s !== home && s.cluster === home.cluster && s.trace?.highs.value
    && findings.some((text) => text.startsWith(`${s.name} `)));
  return [
    ...(proofs.length ? proofs : chartsOf(home).slice(0, 2).map((key) => [home, key])),
    ...context.map((subject) => [subject, "value"]),
  ];
}

function incidentCharts(incident) {
  const { subject, onset } = incident, proofs = proofsOf(incident);
  if (!proofs.length || !subject.trace) return null;
  if (subject.first > endOf(incident)) return h("p.dim", "The service remembers no numbers of that time. Replay a recording for its charts.");
  const told = firstNoticeOf(incident).at, isLong = endOf(incident) - told > 2 * HOUR;
  const stretches = [
    // A series is unusual only beside its usual days.
    subject.trace?.highs.value && ["With the days before", around(subject, onset - 2 * DAY, endOf(incident))],
    ["This incident", around(subject, onset, endOf(incident))],
    isLong && ["Its start", around(subject, onset, told)],
    wholeOf(subject),
  ].filter(Boolean);
  const rest = chartsOf(subject).filter((key) => !proofs.some(([s, k]) => s === subject && k === key));
  return chartSet(subject, stretches, marksOf(incident), proofs, { others: rest.map((key) => [subject, key]) });
}

const titled = (title, items) => items.length && [h("h3", title), bullets(items)];

function adviceCards({ advice, runbook }) {
  const link = /^https?:\/\//i.test(runbook) ? h("a", { href: runbook, rel: "noreferrer" }, runbook) : runbook;
  const cards = [[titled("Do", advice.do), runbook && [h("h3", "Runbook"), h("p", link)]], [titled("Avoid", advice.avoid)]];
  return h("div.advice.grid", cards.filter((card) => card.some(Boolean)).map((card) => h("div.card", card)));
}

function evidenceCard({ findings, facts, labels }) {
  const parts = [titled("Findings", findings), facts && [h("h3", "Facts"), h("p", facts)], titled("Labels", labels)];
  return parts.some(Boolean) && h("div.evidence.card", parts);
}

function historyOf(incident) {
  const row = (message) => {
    const { at, status, severity, cause, summary, seq } = message;
    const line = [h("time", moment(at, true)), " ", status === "resolved" ? badge(endTone(incident), status) : badge(severity),
      status !== "resolved" && ` ${status} as ${cause}:`, ` ${summary}`];
    const isTold = message === mainOf(incident) || status === "resolved";
    return isTold ? h("p", line) : h("details", { "data-key": seq }, h("summary", line), adviceCards(message), evidenceCard(message));
  };
  return h("div.card", incident.messages.map(row),
    incident.unlisted && h("p.dim", `${count(incident.unlisted, "earlier update")} not shown.`),
    h("p.dim", `Incident ${incident.id}`));
}

function incidentView(incident) {
  const { subject, onset, paged, resolved, severity } = incident;
  const main = mainOf(incident), told = firstNoticeOf(incident);
  // A restarted service knows only the last message of what was open.
  const verb = told.seq && told === incident.messages[0] ? "Updated"
    : paged ? `Paged as ${told.severity}` : "Noted without a page";
  const delay = told.at > onset ? `${duration(told.at - onset)} later` : "at once";
  const leader = data.incidents.find((each) => each.id === incident.leader);
  const followers = followersOf(incident);
  return [
    h("h1", badge(severity), ` ${causesOf(incident)} on `, subjectLink(subject)),
    h("p.lede", main.summary),
    leader && h("p", "It did not page by itself, being part of ",
      incidentLink(leader, `${causesOf(leader)} on ${leader.subject.name}`), "."),
    data.live && incidentActions(incident),
    adviceCards(main),
    tiles(
      [`Onset, ${day(onset)}`, clock(onset, true)],
      told.status !== "resolved" && [`${verb}, ${delay}`, clock(told.at, true), told.severity],
      [resolved ? "Lasted" : "Still open", lastedWords(incident)],
      resolved && [incident.resolution === "recovered" ? "Resolved, once sure" : `Closed as ${incident.resolution}`,
        clock(resolved, true), endTone(incident)]),
    habitsOf(subject),
    incidentCharts(incident),
    evidenceCard(main),
    data.runbooks[main.cause]?.length
      && h("details", h("summary", `About ${main.cause}`), h("div.card", data.runbooks[main.cause].map((line) => h("p", line)))),
    followers.length && section("Joined to this page", incidentTable(followers)),
    section("Messages", historyOf(incident)),
  ];
}
