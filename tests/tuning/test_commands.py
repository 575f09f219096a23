"""Scoring, tuning and comparing, as a person does them."""

import tomllib

import pytest

from tests.support.product import complaint, messages, stallwatch, write
from tests.tuning.fleet import fleet, labels_text

OWN_SETTINGS = '# Ours\n[defaults]\nlabels = { team = "platform" }\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    for day, seed in (("monday", 1), ("tuesday", 2)):
        records, labels = fleet(seed)
        write(folder / f"{day}.jsonl", records)
        (folder / f"{day}.csv").write_text(labels_text(labels))
    write(folder / "calm.jsonl", records[:200])
    (folder / "stallwatch.toml").write_text(OWN_SETTINGS)
    return folder


@pytest.fixture(scope="module")
def proposal(folder):
    command = ("tune", "monday.jsonl", "--labels", "monday.csv", "--write", "tuned.toml")
    return stallwatch(*command, cwd=folder).stdout.decode()


def words(text):
    return " ".join(text.replace("#", "").split())


def test_tune_ends_the_false_pages_and_catches_the_missed_faults(folder, proposal):
    assert "Caught 2 of 5 5 of 5 Missed 3 0 False pages 5 0" in words(proposal)
    assert words(proposal).count("1 of 1, and adds no mistake") == 3
    changed = {table.pop("name"): list(table) for table in tomllib.loads(proposal)["subjects"]}
    assert changed == {"exports": ["objective"], "mail": ["pause"], "payments": ["failure_share"]}
    assert (folder / "stallwatch.toml").read_text() == OWN_SETTINGS
    assert (folder / "tuned.toml").read_text().startswith(OWN_SETTINGS)


def test_the_settings_hold_on_another_day_where_the_defaults_fail(folder, proposal):
    command = ("replay", "tuesday.jsonl", "--labels", "tuesday.csv", "--json")
    failed = stallwatch(*command, cwd=folder, expect=3)
    assert "3 missed faults (0 allowed), 5 false pages (0 allowed)" in failed.stderr
    passed = stallwatch(*command, "--config", "tuned.toml", cwd=folder)
    assert "Caught 5 of 5 Missed 0 False pages 0 Pages per fault 1.00" in words(passed.stderr)
    assert {message["schema"] for message in messages(passed.stdout)} == {1}


def test_compare_lists_the_pages_that_differ(folder, proposal):
    done = stallwatch("compare", "tuesday.jsonl", "--with", "tuned.toml", cwd=folder)
    assert b"7 pages before and 5 after: 5 vanish, 3 appear, 1 moves." in done.stdout


def test_a_draft_with_a_row_deleted_has_one_false_page(folder):
    stallwatch("replay", "monday.jsonl", "--write-labels", "draft.csv", cwd=folder)
    draft = folder / "draft.csv"
    draft.write_text("\n".join(draft.read_text().splitlines()[:-1]))
    done = stallwatch("replay", "monday.jsonl", "--labels", draft, "--max-false", 1, cwd=folder)
    assert "Caught 6 of 6 Missed 0 False pages 1" in words(done.stdout.decode())


def test_no_file_is_replaced_unasked(folder):
    tune = ("tune", "monday.jsonl", "--labels", "monday.csv", "--write", "stallwatch.toml")
    assert "add --force" in complaint(*tune, cwd=folder)
    draft = ("replay", "monday.jsonl", "--write-labels", "monday.csv")
    assert "add --force" in complaint(*draft, cwd=folder)


def test_a_misspelt_subject_fails_the_check_and_stops_tuning(folder):
    (folder / "typo.csv").write_text("start,end,subject\n2026-01-05 00:10,2026-01-05 00:20,mial\n")
    named = "'mial': the recording has no such subject; did you mean 'mail'?"
    done = stallwatch("replay", "calm.jsonl", "--labels", "typo.csv", cwd=folder, expect=3)
    assert f"line 2, {named}" in done.stdout.decode()
    done = stallwatch("tune", "calm.jsonl", "--labels", "typo.csv", cwd=folder, expect=1)
    assert f"typo.csv:2: {named}" in done.stderr
