// The first view of the running service.

const STATES = { critical: "critical", warning: "warning", info: "info", symptom: "warning", stale: "info", quiet: "good" };
const AT_A_GLANCE = ["waiting", "running", "age", "succeeded", "dead", "under_replicated", "offline",
  "brokers", "memory", "connections", "pool_waiting", "cpu", "value"];

const stateOf = ({ state }) => badge(STATES[state], state);

function numbersOf(subject) {
  const words = AT_A_GLANCE.filter((name) => name in (subject.now ?? {})).map((name) => {
    const [key, { lines, unit }] = Object.entries(data.charts).find(([, each]) => name in each.lines);
    const label = { dead: "Dead letters", brokers: "Brokers" }[name] ?? wordFor(subject, name, lines[name]);
    return `${label.toLowerCase()} ${amount(subject.now[name], unit)}${key === "flow" ? " a minute" : ""}`;
  });
  return words.join("; ");
}

function statusView() {
  const { incidents, subjects, live, last } = data;
  const rank = (subject) => Object.keys(STATES).indexOf(subject.state);
  return [
    h("h1", incidents.length ? count(incidents.length, "open incident") : "No open incidents"),
    h("p.dim", `${count(subjects.length, "subject")}, as of ${moment(last, true)}.`),
    live.warning && h("p.card.alarm", live.warning),
    incidents.length && section("Open incidents", incidentTable(incidents)),
    live.sources.length && section("Sources", table(["Source", "State", ""], live.sources, ({ name, problem }) => [
      h("span.name", name),
      problem ? badge("critical", "out of reach") : badge("good", "answers"),
      problem,
    ])),
    section("Subjects", subjects.length
      ? subjectSearch(subjects.toSorted((a, b) => rank(a) - rank(b)), ["State", "Now", "Last judged:"], (subject) => [
        stateOf(subject),
        numbersOf(subject),
        subject.last && h("span.whole", `${duration(Math.max(1, last - subject.last))} ago`),
      ])
      : h("p.dim", "None has been judged since the service started.")),
  ];
}
