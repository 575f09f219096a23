// The first view of the running service.

const STATES = {
  critical: "critical", warning: "warning", unknown: "info", info: "info", symptom: "warning", stale: "info", quiet: "good",
};
const AT_A_GLANCE = ["waiting", "running", "age", "succeeded", "dead", "under_replicated", "offline",
  "brokers", "memory", "connections", "pool_waiting", "cpu", "value"];

const stateOf = ({ state }) => badge(STATES[state], state);

function numbersOf(subject) {
  const { now = {}, cutOff, state } = subject;
  const shared = AT_A_GLANCE.filter((name) => name in now).map((name) => {
    const [key, { lines, unit }] = Object.entries(data.charts).find(([, each]) => name in each.lines);
    const label = { dead: "Dead letters", brokers: "Brokers" }[name] ?? wordFor(subject, name, lines[name]);
    return `${label.toLowerCase()} ${amount(now[name], unit)}${key === "flow" ? " a minute" : ""}`;
  });
  const words = shared.join("; ");
  if (cutOff) return h("span.dim", "Its source is out of reach.", words && ` Last known: ${words}`);
  return state === "stale" && words ? h("span.dim", `Last known: ${words}`) : words;
}

function sourceSection(sources) {
  const dead = sources.filter(({ problem }) => problem);
  const cells = ({ name, problem }) => [
    h("span.name", name),
    problem ? badge("critical", "out of reach") : badge("good", "answers"),
    problem,
  ];
  const options = { keyOf: ({ name }) => name, rows: Math.max(ROWS_AT_ONCE, dead.length) };
  const deadFirst = [...dead, ...sources.filter(({ problem }) => !problem)];
  return section("Sources", table(["Source", "State", ""], deadFirst, cells, options));
}

function statusView() {
  const { incidents, subjects, live: { sources, warning }, last } = data;
  const open = incidents.filter(({ resolved }) => !resolved), over = incidents.filter(({ resolved }) => resolved);
  const dead = sources.filter(({ problem }) => problem).map(({ name }) => name);
  const rank = (subject) => Object.keys(STATES).indexOf(subject.state);
  return [
    h("h1", open.length ? count(open.length, "open incident") : "No open incidents"),
    h("p.dim", `${count(subjects.length, "subject")}, as of ${moment(last, true)}.`),
    warning && h("p.alarm.card", warning),
    dead.length && h("p.alarm.card", { "data-key": "sources" },
      `Out of reach, so nothing is known of what it reports: ${brief(dead.join(", "), 300)}`),
    open.length && section("Open incidents", incidentTable(open)),
    known.mutes.length && section("Mutes", actionTable(known.mutes)),
    sources.length && sourceSection(sources),
    section("Subjects", subjects.length
      ? subjectSearch(subjects.toSorted((a, b) => rank(a) - rank(b)), ["State", "Now", "Last judged:"], (subject) => [
        stateOf(subject),
        numbersOf(subject),
        subject.last && h("span.whole", `${duration(Math.max(1, last - subject.last))} ago`),
      ])
      : h("p.dim", "None has been judged since the service started.")),
    over.length && section("Lately resolved", incidentTable(over, "resolved")),
    known.verdicts.length && section("Verdicts", actionTable(known.verdicts)),
  ];
}
