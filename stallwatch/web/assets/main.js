// Reads the data, and shows the view that the address names.

const REFRESH_MS = 15000;
const main = document.querySelector("main");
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
  }
  for (const each of [...incidents, ...(score?.faults ?? [])]) each.subject = subjects[each.subject];
  for (const incident of incidents) incident.subject.incidents.push(incident);
}

function show() {
  const incident = data.incidents.find(({ id }) => location.hash === `#incident/${id}`);
  const subject = data.subjects.find(({ key }) => location.hash === `#subject/${key}`);
  const view = incident ? incidentView(incident) : subject && subjectView(subject);
  refill(main, view ? [h("p", h("a", { href: "#" }, "← Overview")), view] : data.live ? statusView() : overview());
}

// Old news must never pass for good news, so a page that cannot be refreshed says so.
async function refresh() {
  try {
    const response = await fetch(location.pathname, { cache: "no-store", signal: AbortSignal.timeout(REFRESH_MS) });
    await load(new DOMParser().parseFromString(await response.text(), "text/html"));
    const isTyping = document.activeElement.matches("input"), top = scrollY;
    show();
    scrollTo(0, top);
    if (isTyping) main.querySelector("input")?.focus({ preventScroll: true });
  } catch {
    main.querySelector(".lost")?.remove();
    main.prepend(h("p.card.alarm.lost", `stallwatch does not answer. This is how things stood at ${moment(data.last, true)}.`));
  }
}

load(document).then(() => {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", ({ oldURL }) => {
    if (!new URL(oldURL).hash) overviewScroll = scrollY;
    show();
    scrollTo(0, location.hash ? 0 : overviewScroll);
  });
  show();
  if (data.live) setInterval(refresh, REFRESH_MS);
});
