"""Half as many subjects again as the limit, and the service has 4 GiB."""

import resource

from stallwatch.formats.limits import MIB
from stallwatch.schemas.records import MOST_SUBJECTS
from tests.support.product import busy_queue, stallwatch, story, write

CAP = (4096 * MIB, 4096 * MIB)


def test_the_known_subject_stays_watched_and_the_rest_are_counted(tmp_path):
    start, flood = 1.7e9, MOST_SUBJECTS * 3 // 2
    with write(tmp_path / "in", busy_queue(start, start + 900, start + 400)).open("a") as file:
        for minute in (1, 2, 3):
            file.writelines(
                f'{{"ts":{start + 60 * minute},"system":"sqs","entity":"q{n}",'
                '"metric":"waiting","value":0}\n'
                for n in range(flood)
            )
    capped = lambda: resource.setrlimit(resource.RLIMIT_DATA, CAP)  # noqa: E731
    done = stallwatch("run", "in", "--json", "--state", "state", preexec_fn=capped)
    assert story(done.stdout)[:2] == [("monitor_blind", "opened"), ("workers_stuck", "opened")]
    refusals = [line for line in done.stderr.splitlines() if "refused" in line]
    refused = sum(int(line.split("refused ")[1].split()[0].replace(",", "")) for line in refusals)
    assert refused == 3 * (flood - MOST_SUBJECTS)
