"""The latest report of each subject of one cluster, and the verdict that they give."""

from msgspec import Struct

from stallwatch.detectors.evaluate import diagnose
from stallwatch.detectors.verdict import Verdict
from stallwatch.schemas.findings import Report
from stallwatch.schemas.policy import Policy
from stallwatch.schemas.records import ALL_QUEUES, Subject
from stallwatch.series.queue.names import source_names


class Latest(Struct):
    reports: dict[str, dict[str, Report]] = {}  # the latest, by system and name
    troubled: dict[Subject, Report] = {}
    dead_letter_queues: dict[Subject, Subject] = {}  # by source queue

    def _file(self, report: Report) -> None:
        subject = report.subject
        self.reports.setdefault(subject.system, {})[subject.name] = report
        if report.findings or report.troubled_since is not None:
            self.troubled[subject] = report
        else:
            self.troubled.pop(subject, None)

    def _forget(self, subject: Subject) -> None:
        del self.reports[subject.system][subject.name]
        self.troubled.pop(subject, None)
        self.dead_letter_queues.pop(subject, None)

    def _report(self, subject: Subject | None) -> Report | None:
        return self.reports.get(subject.system, {}).get(subject.name) if subject else None

    def _home(self, report: Report) -> Subject:
        """Dead letters are their source queue's incident, where that queue is known."""
        stem, queues = report.vitals.get("dead_letter_of"), self.reports[report.subject.system]
        if stem is None:
            return report.subject
        for name in source_names(str(stem)):
            if name in queues and name != report.subject.name:
                known = self._report(self.dead_letter_queues.get(queues[name].subject))
                if known is None or report.findings or not known.findings:
                    self.dead_letter_queues[queues[name].subject] = report.subject
                return queues[name].subject
        return report.subject

    def _diagnose(
        self, report: Report, dead_letters: Report | None, policy: Policy
    ) -> Verdict | None:
        shared = self.reports[report.subject.system].get(ALL_QUEUES)
        if not any(r and r.findings for r in (report, dead_letters, shared)):
            return None
        return diagnose(report, policy, dead_letters, self.reports)
