// One moment of a subject: what was usual, what was seen, and what its detectors made of it.

let asked = {}; // the key of a subject, and the time that the reader chose for it

const askedOf = (subject) => (asked.key === subject.key ? asked.at : undefined);

function askAbout(subject, at) {
  asked = { key: subject.key, at };
  return update();
}

// The service explains a step itself. A report holds merged steps, and stretches of like judgement.
function explanationFromReport(subject, at) {
  const point = pointsOf(subject.trace).findLast(({ from }) => from <= at);
  if (!point) return { problem: "It had no data by then." };
  const words = (lines, unit) => lines.filter(({ high }) => high[point.n] !== null)
    .map(({ label, high }) => `${label.toLowerCase()} ${amount(high[point.n], unit)}`).join(", ");
  const seen = chartsOf(subject).map((key) => {
    const { title, unit } = data.charts[key], lines = linesOf(subject, key);
    const [values, guides] = [false, true].map((isGuide) => words(lines.filter((l) => l.isGuide === isGuide), unit));
    return values && `${title}: ${values}${guides && ` (${guides})`}`;
  });
  const then = subject.episodes.filter(({ start, end }) => start <= point.to + 0.5 && end >= point.from - 0.5);
  const told = (wanted) => then.filter(({ kind }) => kind === wanted)
    .map(({ start, end, text }) => `${text} (${moment(start)} to ${clock(end)})`);
  return {
    when: point.to > point.from ? `The greatest from ${moment(point.from)} to ${clock(point.to)}` : `As judged at ${moment(point.to, true)}`,
    seen: seen.filter(Boolean),
    symptoms: told("found"),
    held: then.length ? told("held back") : ["The report holds no symptom or near miss of that time."],
    notes: told("noted"),
  };
}

async function explanationFromService(subject) {
  const at = askedOf(subject), query = { ...nameOf(subject), ...(at && { at: iso(at) }) };
  try {
    const [{ usual, seen, symptoms, nearest: held, caveats, silenced, at: judged }] = await read("explanation", query);
    return { when: `As judged at ${moment(seconds(judged), true)}`, usual, seen, symptoms, held, notes: [...silenced, ...caveats] };
  } catch (error) {
    if (error.status !== 404) throw error;
    return { problem: `${error.message[0].toUpperCase()}${error.message.slice(1)}.` };
  }
}

function explanationSection(subject) {
  if (!data.live && !subject.trace) return null;
  const at = askedOf(subject), why = data.live ? known.explanations.get(subject.key) : at && explanationFromReport(subject, at);
  const choose = ({ target }) => askAbout(subject, target.value ? seconds(target.value) : undefined);
  const card = ({ when, usual, seen, symptoms, held, notes }) => h("div.why.grid",
    h("div.card", titled("Symptoms", symptoms), titled("Nearest test", held), titled("Notes", notes), usual && [h("h3", "Usual"), h("p", usual)]),
    h("div.card", titled(when, seen)));
  return section(data.live ? "Why" : "At one moment",
    h("div.controls",
      h("input", { type: "datetime-local", step: 1, "aria-label": "The moment to explain, in UTC", value: at && iso(at).slice(0, 19), change: choose }),
      data.live && h("button", { "aria-pressed": `${!at}`, click: () => askAbout(subject) }, "Now"),
      h("span.dim", "Choose a time in UTC, or click on a chart.")),
    why && (why.problem ? h("p.card", why.problem) : card(why)));
}
