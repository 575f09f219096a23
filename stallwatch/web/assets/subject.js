// One subject: why it did not page, and all its charts.

const NEAR = 0.25; // of a limit, as in `Recorder`

const nearness = (subject) => subject.calls?.[0]?.share ?? -1;
const pagesOf = (subject) => subject.incidents.filter((incident) => incident.paged);

function meter(share) {
  const tone = share >= 1 ? "critical" : share >= 0.5 ? "warning" : "info";
  const bar = h("i", { style: { width: `${Math.min(100, 100 * share)}%` } });
  return h("span.whole", h(`span.meter.${tone}`, bar), `${number(Math.round(100 * share))}%`);
}

function callWords(subject, { chart, line, value, limit }) {
  const { unit, lines, limit: limits } = data.charts[chart];
  const against = Object.values(limits)[0].toLowerCase();
  return `${wordFor(subject, line, lines[line])} ${amount(value, unit)} (${against}: ${amount(limit, unit)})`;
}

function callTable(subject) {
  return table(["Of its limit", "At its worst", "When"], subject.calls, (call) => [
    meter(call.share),
    [callWords(subject, call), call.share >= 1 && `; over it for ${call.over ? duration(call.over) : "one step"} at most`],
    call.value > 0 && time(call.at),
  ]);
}

function lacksOf({ lacks = {} }) {
  const rows = Object.entries(lacks);
  return rows.length && section("Causes that lack data", table(["Cannot be found", "Needs:"], rows, (row) => row));
}

function subjectCharts(subject, faults) {
  const keys = chartsOf(subject), [call] = subject.calls ?? [];
  if (!keys.length) return subject.last && !data.live && h("p.dim", "This report holds no charts of it.");
  const missed = faults.filter((fault) => !fault.page).slice(0, 5), isNear = nearness(subject) >= NEAR;
  const stretches = [
    ...missed.map(({ start, end }) => [`Missed fault, ${moment(start)}`, around(start, end)]),
    ["Whole replay", around(data.first, data.last)],
    isNear && ["Closest call", around(call.at, call.at)],
  ].filter(Boolean);
  const marks = [
    ...subject.incidents.flatMap(marksOf).filter((mark) => mark.until || mark.label === "page"),
    ...faults.map(({ start }) => ({ at: start, label: "labelled", tone: "plain.onset" })),
    ...missed.map(({ start, end }) => ({ at: start, until: end, tone: "plain" })),
    isNear && !pagesOf(subject).length && { at: call.at, label: "closest", tone: "info" },
  ].filter(Boolean);
  return section("Charts", chartSet(subject, stretches, marks, keys.map((key) => [subject, key])));
}

function subjectView(subject) {
  const faults = data.score?.faults.filter((fault) => fault.subject === subject) ?? [];
  const isQuiet = !pagesOf(subject).length || faults.some((fault) => !fault.page);
  const joined = subject.incidents.some((incident) => incident.leader);
  const reasons = [
    ...(joined ? ["One fault pages once, and this subject was joined to the page of another."] : []),
    ...(subject.reasons ?? []),
  ];
  if (!data.live && nearness(subject) >= 0 && nearness(subject) < 1) {
    reasons.push(`It stayed within its limits, reaching ${Math.round(100 * nearness(subject))}% of the nearest.`);
  }
  if (!data.live && Object.keys(subject.lacks ?? {}).length) {
    reasons.push("Some causes cannot be found with the data that it has; they are listed below.");
  }
  return [
    h("h1", subject.name),
    h("p.dim", whereabouts(subject), subject.last && `; last judged at ${moment(subject.last, true)}`),
    data.live && h("p", stateOf(subject), " ", numbersOf(subject)),
    subject.source && h("p", "Dead letters of ", subjectLink(subject.source)),
    isQuiet && reasons.length && section(data.live ? "Notes" : "Why did this not page?", h("div.card", bullets(reasons))),
    subject.incidents.length && section("Incidents", incidentTable(subject.incidents)),
    subject.calls?.length && section("How near it came", callTable(subject)),
    lacksOf(subject),
    subjectCharts(subject, faults),
  ];
}

function subjectSearch(subjects, headings, cellsOf) {
  const textOf = ({ name, system, cluster, state = "" }) => `${name} ${system} ${cluster} ${state}`;
  return searchable("Find a subject by name, system or cluster", subjects, textOf, (found) =>
    table(["Subject", ...headings], found, (subject) => [subjectLink(subject), ...cellsOf(subject)]));
}
