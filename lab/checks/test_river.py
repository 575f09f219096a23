from rigs import databases
from rigs.job_libraries import running_sample
from tests.sources.test_job_libraries import KEPT, check_every_way_of_reading


def test_river_is_read_with_no_mapping(start_rig, tmp_path):
    url = start_rig(databases.postgres()).url
    start_rig(running_sample("River", url))
    expected = sorted(["invoices waiting", "mail held", *KEPT])
    check_every_way_of_reading(url, "River", expected, tmp_path)
