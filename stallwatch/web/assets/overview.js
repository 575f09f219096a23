// The first view of a replay's report.

function scoreSection({ figures, faults, falsePages, unscored }) {
  const pageLink = (id, text) => {
    const page = data.incidents.find((incident) => incident.id === id);
    return page ? incidentLink(page, text) : text;
  };
  const wrong = data.incidents.filter((incident) => falsePages.includes(incident.id));
  return section("Score against your labels",
    tiles(...figures),
    faults.length && table(["Fault from", "Outcome", "Subject", "Labelled:", "Told:", "Delay:"], faults, (fault) => [
      time(fault.start),
      badge(fault.page ? (fault.rightCause === false ? "warning" : "good") : "critical",
        fault.page ? (fault.rightCause === false ? "other cause" : "caught") : "missed"),
      fault.subject ? subjectLink(fault.subject, fault.page ? undefined : faultAddress(fault)) : h("span.name", brief(fault.name, 90)),
      fault.labelled,
      fault.page && pageLink(fault.page, fault.told),
      fault.page && duration(fault.delay),
    ]),
    unscored.length && [h("h3", "Labels that were not scored"), bullets(unscored)],
    wrong.length && [h("h3", "False pages"), incidentTable(wrong, "false pages")]);
}

function incidentSection(incidents) {
  const textOf = (i) => `${i.severity} ${i.causes} ${i.subject.name} ${whereabouts(i.subject)} ${i.id}`;
  const show = (found) => [
    timeline(found, found.length === incidents.length ? data.score?.faults : []),
    h("p"),
    incidentTable(found),
  ];
  const body = incidents.length > 10
    ? searchable("Filter by subject, cause or severity", incidents, textOf, show)
    : show(incidents);
  return section("Incidents", leftOut(data.incidentCount, incidents, "pages"), body);
}

function leftOut(total, shown, kept) {
  const words = `To keep the file small it lists ${number(shown.length)} of ${number(total)}, ${kept} first.`;
  return total > shown.length && h("p.dim", words);
}

function overview() {
  const { incidents, subjects, first, last, pages, incidentCount, subjectCount, score } = data;
  const open = incidents.filter((incident) => !incident.resolved).length;
  const quietFirst = (a, b) => !pagesOf(b).length - !pagesOf(a).length || nearness(b) - nearness(a);
  return [
    h("h1", `${pages ? count(pages, "page") : "No pages"} in ${duration(last - first)}`),
    h("p.dim", `${count(subjectCount, "subject")} watched, from ${day(first)} ${iso(first).slice(0, 4)} ${clock(first)} to ${moment(last)}.`,
      incidentCount > pages && ` ${count(incidentCount - pages, "more incident")} for the record, without a page.`,
      open && ` ${number(open)} still open at the end.`),
    h("button", { click: () => [...main.querySelectorAll("input")].at(-1).focus() }, "Why did a subject not page?"),
    score && scoreSection(score),
    incidents.length && incidentSection(incidents),
    section("Subjects",
      h("p.dim", "Open one to see why it did not page. The quiet ones that came nearest to a limit are first."),
      leftOut(subjectCount, subjects, "the nearest"),
      subjectSearch(subjects.toSorted(quietFirst), ["Incidents", "Nearest to a limit", ""], (subject) => [
        subject.incidents.length
          ? pagesOf(subject).length ? badge("critical", count(pagesOf(subject).length, "page")) : badge("info", "noted")
          : badge("good", "none"),
        subject.calls?.length && meter(nearness(subject)),
        nearness(subject) > 0 && callWords(subject, subject.calls[0]),
      ])),
  ];
}
