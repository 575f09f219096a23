// One subject: why it did not page, and all its charts.

const NEAR = 0.25; // of a limit, as in report.py

const nearness = (subject) => subject.calls?.[0]?.share ?? -1;
const faultAddress = (fault) => `#fault/${data.score.faults.indexOf(fault)}`;
const pagesOf = (subject) => subject.incidents.filter((incident) => incident.paged);

const habitsOf = ({ habits }) => habits && h("p.habits", h("b", data.live ? "Learned so far: " : "Learned by the end: "), habits);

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

function callTable(subject, calls) {
  return table(["Of its limit", "At its worst", "When"], calls, (call) => [
    meter(call.share),
    [callWords(subject, call), call.share >= 1 && `; over it for ${call.over ? duration(call.over) : "one step"} at most`],
    call.value > 0 && time(call.at),
  ]);
}

function lacksOf({ lacks = {} }) {
  const rows = Object.entries(lacks);
  return rows.length && section("Causes that lack data", table(["Cannot be found", "Needs:"], rows, (row) => row));
}

function subjectCharts(subject, faults, chosen) {
  const keys = chartsOf(subject), [call] = subject.calls ?? [];
  if (!keys.length) return subject.last && !data.live && h("p.dim", "This report holds no charts of it.");
  const missed = chosen ? [chosen] : faults.filter((fault) => !fault.page), isNear = !chosen && nearness(subject) >= NEAR;
  const stretches = [
    chosen && [`Missed fault, ${moment(chosen.start)}`, around(subject, chosen.start, chosen.end)],
    data.live && ["Last hour", [Math.max(data.last - HOUR, subject.first - MINUTE), data.last]],
    wholeOf(subject),
    isNear && ["Closest call", around(subject, call.at, call.at)],
  ].filter(Boolean);
  const marks = [
    askedOf(subject) && { at: askedOf(subject), label: "explained", tone: "plain" },
    ...subject.incidents.flatMap(marksOf).filter((mark) => mark.until || mark.label === "page"),
    ...faults.map(({ start }) => ({ at: start, label: "labelled", tone: "plain.onset" })),
    ...missed.map(({ start, end }) => ({ at: start, until: end, tone: "plain" })),
    isNear && !pagesOf(subject).length && { at: call.at, label: "closest", tone: "info" },
  ].filter(Boolean);
  const charts = [subject, ...subject.parts].flatMap((each) => chartsOf(each).map((key) => [each, key]));
  return section("Charts", chartSet(subject, stretches, marks, charts, { pick: (at) => askAbout(subject, at) }));
}

// With a missed fault, all that explains it is from that fault's own time.
function subjectView(subject, fault) {
  const faults = data.score?.faults.filter((each) => each.subject === subject) ?? [];
  const missed = faults.filter((each) => !each.page && each !== fault);
  const { calls = [], reasons: found = [] } = fault ?? subject;
  const incidents = subject.incidents.filter((each) => !fault || (each.onset <= fault.end && endOf(each) >= fault.start));
  const reasons = [...found];
  if (incidents.some((incident) => incident.leader)) {
    reasons.unshift("One fault pages once, and this subject was joined to the page of another.");
  } else if (fault && incidents.length) {
    reasons.unshift("It had an incident then, which had paged before or was only noted; see below.");
  }
  if (Object.keys(subject.lacks ?? {}).length) {
    reasons.push("Some causes cannot be found with the data that it has; they are listed below.");
  }
  return [
    h("h1", subject.name),
    h("p.dim", whereabouts(subject), subject.last && `; last judged at ${moment(subject.last, true)}`),
    data.live ? [h("p", stateOf(subject), " ", numbersOf(subject)), subjectActions(subject)] : habitsOf(subject),
    subject.source && h("p", "Dead letters of ", subjectLink(subject.source)),
    fault && h("p.lede", `A fault was labelled from ${moment(fault.start)} to ${moment(fault.end)}, and missed.`),
    !data.live && (fault || !pagesOf(subject).length) && reasons.length
      && section("Why did this not page?", h("div.card", bullets(reasons))),
    missed.length && h("p", fault ? "Also missed: " : "Missed faults: ",
      missed.map((each, n) => [n && ", ", h("a", { href: faultAddress(each) }, moment(each.start))])),
    incidents.length && section("Incidents", incidentTable(incidents)),
    calls.length && section("How near it came", callTable(subject, calls)),
    explanationSection(subject),
    subjectCharts(subject, faults, fault),
    lacksOf(subject),
  ];
}

function subjectSearch(subjects, headings, cellsOf) {
  const textOf = ({ name, system, cluster, state = "" }) => `${name} ${system} ${cluster} ${state}`;
  return searchable("Find a subject by name, system or cluster", subjects, textOf, (found) =>
    table(["Subject", ...headings, "Learned"], found,
      (subject) => [subjectLink(subject), ...cellsOf(subject), h("span.dim", subject.habits)], { keyOf: ({ key }) => key }));
}
