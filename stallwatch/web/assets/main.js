// Reads the data, and shows the view that the address names.

const REFRESH_MS = 15000, TITLE = document.title;
const main = document.querySelector("main"), lost = document.querySelector(".lost");
const known = { mutes: [], verdicts: [], traces: new Map(), explanations: new Map() }; // from the API
let data, overviewScroll = 0, pending = Promise.resolve();

async function load(page) {
  const text = atob(page.getElementById("data").textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const { subjects, incidents, score } = data;
  for (const subject of subjects) {
    subject.key = [subject.system, subject.cluster, subject.name].map(encodeURIComponent).join("/");
    subject.source = subjects[subject.source];
    subject.incidents = [];
    subject.parts = (subject.parts ?? []).map((part) => ({ ...part, system: subject.system }));
    Object.assign(subject, known.traces.get(subject.key));
  }
  for (const each of [...incidents, ...(score?.faults ?? [])]) each.subject = subjects[each.subject];
  for (const incident of incidents) incident.subject.incidents.push(incident);
}

function notFound() {
  const kind = location.hash.startsWith("#incident/") ? "incident" : location.hash.startsWith("#subject/") ? "subject" : "page";
  const why = data.live
    ? "The service knows the incidents in its journal, and the subjects judged since it started."
    : "It may be of another replay, or have been left out to keep the file small.";
  return [h("h1", `No such ${kind}`), h("p", `Nothing here has the address ${brief(location.hash, 200)}. ${why}`)];
}

function addressed() {
  const { hash } = location;
  const fault = data.score?.faults.find(({ subject }, n) => subject && hash === `#fault/${n}`);
  const subject = fault?.subject ?? data.subjects.find(({ key }) => hash === `#subject/${key}`);
  return { incident: data.incidents.find(({ id }) => hash === `#incident/${id}`), subject, fault };
}

function view() {
  if (!location.hash) return data.live ? statusView() : overview();
  const { incident, subject, fault } = addressed();
  return [
    h("p", h("a", { href: "#" }, "← Overview")),
    incident ? incidentView(incident) : subject ? subjectView(subject, fault) : notFound(),
  ];
}

function showTitle() {
  const open = data.incidents.filter((incident) => !incident.resolved).length;
  document.title = (!lost.hidden ? "(no answer) " : open ? `(${number(open)}) ` : "") + TITLE;
}

// The page lists only the latest of the resolved incidents, so an older one is asked for by name.
async function fetchPage() {
  const [, incident] = location.hash.match(/^#incident\/(.+)/) ?? [];
  const address = location.pathname + (incident ? `?${new URLSearchParams({ incident })}` : "");
  const response = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 401) location.reload(); // to the login form
  await load(new DOMParser().parseFromString(await response.text(), "text/html"));
}

// What only the present view needs.
async function fetchDetails() {
  const { incident, subject } = addressed();
  const charted = (incident ? [incident.subject, ...witnessesOf(incident)] : [subject]).filter((each) => each?.last);
  const tracesFor = async (each) => [each.key, tracesOf(each, (await read("series", nameOf(each))).series)];
  const [mutes, verdicts, why, ...traces] = await Promise.all([
    read("mutes"), read("verdicts"), subject && explanationFromService(subject), ...charted.slice(0, MOST_PROOFS).map(tracesFor),
  ]);
  Object.assign(known, { mutes, verdicts, traces: new Map(traces), explanations: new Map([[subject?.key, why]]) });
  charted.forEach((each) => Object.assign(each, known.traces.get(each.key)));
}

// One at a time, so that an older answer never replaces a newer. And old news must never pass for
// good news, so a page that cannot be refreshed says so.
function update(withPage = false) {
  return (pending = pending.catch(reportError).then(async () => {
    try {
      if (data.live && (withPage || !lost.hidden)) await fetchPage();
      if (data.live) await fetchDetails();
      lost.hidden = true;
    } catch {
      lost.textContent = `stallwatch does not answer. This is how things stood at ${moment(data.last, true)}.`;
      lost.hidden = false;
    }
    morph(main, h("main", view()));
    showTitle();
  }));
}

const refresh = () => update(true);

function show() {
  const isUnlisted = data.live && location.hash && !Object.values(addressed()).some(Boolean);
  refill(main, isUnlisted ? h("p.dim", "Loading…") : view());
  showTitle();
  if (data.live) update(isUnlisted);
}

load(document).then(() => {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", ({ oldURL }) => {
    if (!new URL(oldURL).hash) overviewScroll = scrollY;
    asked = {};
    show();
    scrollTo(0, location.hash ? 0 : overviewScroll);
  });
  show();
  const keepFresh = () => setTimeout(() => refresh().finally(keepFresh), REFRESH_MS);
  if (data.live) keepFresh();
});
