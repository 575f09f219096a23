// Reads the data, and shows the view that the address names.

const REFRESH_MS = 15000, TITLE = document.title;
const main = document.querySelector("main"), lost = document.querySelector(".lost");
let data, overviewScroll = 0;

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
  }
  for (const each of [...incidents, ...(score?.faults ?? [])]) each.subject = subjects[each.subject];
  for (const incident of incidents) incident.subject.incidents.push(incident);
}

function notFound() {
  const kind = location.hash.startsWith("#incident/") ? "incident" : location.hash.startsWith("#subject/") ? "subject" : "page";
  const why = data.live
    ? "The service lists what is open, the latest resolved incidents, and the subjects judged since it started."
    : "It may be of another replay, or have been left out to keep the file small.";
  return [h("h1", `No such ${kind}`), h("p", `Nothing here has the address ${brief(location.hash, 200)}. ${why}`)];
}

function view() {
  const { hash } = location;
  if (!hash) return data.live ? statusView() : overview();
  const incident = data.incidents.find(({ id }) => hash === `#incident/${id}`);
  const fault = data.score?.faults.find(({ subject }, n) => subject && hash === `#fault/${n}`);
  const subject = fault?.subject ?? data.subjects.find(({ key }) => hash === `#subject/${key}`);
  return [
    h("p", h("a", { href: "#" }, "← Overview")),
    incident ? incidentView(incident) : subject ? subjectView(subject, fault) : notFound(),
  ];
}

function showTitle() {
  const open = data.incidents.filter((incident) => !incident.resolved).length;
  document.title = (!lost.hidden ? "(no answer) " : open ? `(${number(open)}) ` : "") + TITLE;
}

// Old news must never pass for good news, so a page that cannot be refreshed says so.
async function refresh() {
  try {
    const response = await fetch(location.pathname, { cache: "no-store", signal: AbortSignal.timeout(REFRESH_MS) });
    await load(new DOMParser().parseFromString(await response.text(), "text/html"));
    lost.hidden = true;
  } catch {
    lost.textContent = `stallwatch does not answer. This is how things stood at ${moment(data.last, true)}.`;
    lost.hidden = false;
  }
  if (lost.hidden) morph(main, h("main", view()));
  showTitle();
}

load(document).then(() => {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", ({ oldURL }) => {
    if (!new URL(oldURL).hash) overviewScroll = scrollY;
    refill(main, view());
    scrollTo(0, location.hash ? 0 : overviewScroll);
  });
  refill(main, view());
  showTitle();
  if (data.live) setInterval(refresh, REFRESH_MS);
});
