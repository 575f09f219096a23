// What the reader can do on the running service's page.

const MUTE_TIMES = [30 * MINUTE, 2 * HOUR, 8 * HOUR, DAY, 7 * DAY];
const ACTION_WORDS = { mute: "Muted", maintenance: "Maintenance", normal: "Normal here", missed: "Missed" };

const field = (label, attributes, tag = "input", ...children) => h("label", label, h(tag, attributes, children));
const seconds = (text) => Date.parse(/[Z+]/.test(text) ? text : `${text}Z`) / 1000;
const timeField = (label, name, at) => field(label, { name, type: "datetime-local", value: iso(at).slice(0, 16), required: "" });

// A dialog, outside what a refresh changes. It stays open while `act` fails, and gives its result.
function ask(title, body, verb, act) {
  return new Promise((resolve) => {
    const problem = h("p.alarm", { role: "alert" }), go = h("button.main", verb);
    let result = null;
    async function submit(event) {
      event.preventDefault();
      go.disabled = true;
      try {
        if ((result = await act(Object.fromEntries(new FormData(event.target))))) dialog.close();
      } catch (error) {
        refill(problem, error.status ? error.message : "stallwatch does not answer.");
      }
      go.disabled = false;
    }
    const cancel = h("button", { type: "button", click: () => dialog.close() }, act ? "Cancel" : "Close");
    const dialog = h("dialog.card", { "aria-label": title, close: () => (dialog.remove(), resolve(result)) },
      h("form", { submit }, h("h2", title), body, problem, h("div.controls", act && go, cancel)));
    document.body.appendChild(dialog).showModal();
  });
}

function actionButton(label, act, kind = "button") {
  async function click() {
    try {
      await act();
    } catch (error) {
      ask("That was not done", h("p", error.status ? error.message : "stallwatch does not answer."));
    }
    refresh();
  }
  return h(kind, { click, "data-key": label }, label);
}

function mute(subject) {
  const globs = Object.entries(nameOf(subject)).map(([part, text]) => [part, text.replace(/[*?[]/g, "[$&]")]);
  const fields = [
    field("For", { name: "length" }, "select", MUTE_TIMES.map((value) => h("option", { value }, duration(value)))),
    field("Reason", { name: "reason", maxlength: 1000, required: "" }),
    h("label.check", h("input", { name: "maintenance", type: "checkbox" }), "It is maintenance, so learn nothing from it"),
  ];
  return ask(`Mute ${brief(subject.name, 60)}`, fields, "Mute", ({ length, reason, maintenance }) =>
    write("POST", "mutes", { ...Object.fromEntries(globs), seconds: Number(length), reason, maintenance: Boolean(maintenance) }));
}

async function teachNormal({ id }) {
  const path = `incidents/${encodeURIComponent(id)}/normal`, plan = await write("POST", path, { dry_run: true });
  const body = plan && [h("p", plan.effect), h("p.dim", "It can be undone."), field("Note", { name: "note", maxlength: 1000 })];
  return plan && ask("This is normal here", body, "Teach it", ({ note }) => write("POST", path, { note }));
}

function teachMissed(subject) {
  const start = askedOf(subject) ?? data.last - HOUR;
  const fields = [
    h("p.dim", "This changes no detection by itself. It becomes a label for replay and tune."),
    timeField("From (UTC)", "start", start),
    timeField("Until (UTC)", "end", Math.min(data.last, start + HOUR)),
    field("Note", { name: "note", maxlength: 1000 }),
  ];
  return ask("You missed this", fields, "Note it", ({ start, end, note }) =>
    write("POST", "missed", { ...nameOf(subject), start: iso(seconds(start)), end: iso(seconds(end)), note }));
}

function actionTable(actions) {
  const span = ({ start, end }) => `${moment(seconds(start))} to ${moment(seconds(end))}`;
  return actions.length && table(["Action", "Subject", "By:", "What", ""], actions.toReversed(), (action) => [
    badge("info", ACTION_WORDS[action.kind]),
    h("span.name", brief(action.subject.name, 90)),
    action.by,
    [action.effect ?? `${span(action)}.`, action.note && ` ${action.note}`],
    actionButton(["normal", "missed"].includes(action.kind) ? "Undo" : "End",
      () => write("DELETE", `actions/${encodeURIComponent(action.id)}`)),
  ], { keyOf: ({ id }) => id });
}

// A verdict names its subject plainly, and may leave out the system and cluster. A mute has globs.
function actionsOn(subject) {
  const names = (named) => Object.entries(named).every(([part, text]) => !text || text === subject[part]);
  return [...known.verdicts.filter((each) => names(each.subject)), ...known.mutes.filter((each) => covers(each.subject, subject))];
}

function incidentActions(incident) {
  const { id, resolved, severity, subject } = incident, { acknowledgedBy } = mainOf(incident);
  const actions = actionsOn(subject).filter((each) => each.kind !== "missed" && (each.incident ?? id) === id);
  const acknowledge = () => write("POST", `incidents/${encodeURIComponent(id)}/ack`, {});
  return [
    h("div.controls.actions",
      !resolved && (acknowledgedBy ? badge("good", `Acknowledged by ${brief(acknowledgedBy, 40)}`) : actionButton("Acknowledge", acknowledge, "button.main")),
      actionButton("Mute…", () => mute(subject)),
      severity !== "info" && !actions.some(({ kind }) => kind === "normal") && actionButton("This is normal here…", () => teachNormal(incident))),
    actionTable(actions),
  ];
}

function subjectActions(subject) {
  return [
    h("div.controls.actions", actionButton("Mute…", () => mute(subject)), actionButton("You missed this…", () => teachMissed(subject))),
    actionTable(actionsOn(subject)),
  ];
}
