"""The command, on files."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.product import messages, stallwatch

NAB = Path(__file__).parents[3] / "shared" / "nab"


@pytest.mark.skipif(not NAB.is_dir(), reason="there is no ../shared/nab")
def test_the_score_on_cloudwatch_series_of_the_numenta_benchmark(tmp_path):
    found = tmp_path / "incidents.jsonl"
    found.write_bytes(stallwatch("replay", *NAB.glob("dev/*.csv"), "--json").stdout)
    assert {(m["cause"], m["severity"]) for m in messages(found.read_bytes())} == {
        ("unusual_metric", "info")
    }
    scoring = [sys.executable, NAB / "nab_score.py", NAB / "dev", found]
    assert float(subprocess.check_output(scoring).split()[-1]) >= 70


def test_a_small_export_from_another_year_is_judged_too(tmp_path):
    for name, start, rows in [("old", 1_300_000_000, 150), ("new", 1_700_000_000, 1600)]:
        table = "".join(f"{start + 3600 * n},{9 if n == 120 else 1}\n" for n in range(rows))
        (tmp_path / f"{name}.csv").write_text(f"timestamp,value\n{table}")
    found = messages(stallwatch("replay", tmp_path, "--json").stdout)
    assert [m["subject"]["name"] for m in found if m["status"] == "opened"] == ["old", "new"]
