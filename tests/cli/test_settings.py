from datetime import time
from pathlib import Path

import pytest

from stallwatch.cli.config import load_settings
from stallwatch.cli.durations import parse_duration
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.policy import Mute
from stallwatch.schemas.records import Subject
from stallwatch.schemas.settings import Settings
from stallwatch.shards.policies import policy_for


def loaded(text, encoding="utf-8"):
    Path("stallwatch.toml").write_bytes(text.encode(encoding))
    return load_settings(None)


def test_no_file_means_the_defaults():
    assert load_settings(None) == Settings()


def test_a_file_as_notepad_saves_it():
    settings = loaded('workers = 2\r\n[time]\r\ntick = "1s"\r\n', "utf-8-sig")
    assert (settings.workers, settings.time.tick) == (2, 1)


def test_a_subject_table_sets_only_what_it_names():
    settings = loaded("""
        [defaults]
        objective = "10m"
        pause = 60
        [[subjects]]
        name = "mail*"
        objective = "1h30m"
        mute = [{ start = "22:00", end = "6:30", days = ["Sat"], timezone = "Europe/Berlin" }]
    """)
    mail = policy_for(Subject("sqs", "c", "mailers"), settings)
    night = Mute(time(22), time(6, 30), ("sat",), "Europe/Berlin")
    assert (mail.objective, mail.pause, mail.mute) == (5400, 60, (night,))
    assert policy_for(Subject("sqs", "c", "other"), settings).objective == 600


def test_secrets_come_from_the_environment_and_dotted_keys_need_no_quotes(monkeypatch):
    monkeypatch.setenv("SECRET", "s3cr${et}")
    settings = loaded('[connect.kafka]\nsasl.password = "${SECRET}"\n"client.id" = "$${SECRET}"')
    assert settings.connect.kafka == {"sasl.password": "s3cr${et}", "client.id": "${SECRET}"}


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "etc").mkdir()
    path = tmp_path / "etc" / "s.toml"
    path.write_text('sources = "kafka://b:1/t"\nto = ["-", "out.jsonl"]\nstate = "/var/s"')
    settings = load_settings(path)
    assert settings.sources == ("kafka://b:1/t",)
    assert (settings.to, settings.state) == (("-", str(path.with_name("out.jsonl"))), "/var/s")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[defaults]\nobjectve = 1",
            "defaults.objectve: there is no such setting; did you mean 'o",
        ),
        ("objective = 1", "objective: there is no such setting; it belongs under [defaults]"),
        ("[[subjects]]\n[[subjects]]\nnam = 'a'", "subjects[2].nam: there is no such setting; did"),
        ("[[subjects]]\nworkers = 2", "subjects[1].workers: there is no such setting; did you mea"),
        ("[[subjects]]\npause = -1", "subjects[1].pause: expected a number > 0"),
        ("[[subjects]]\nname = 5", "subjects[1].name: expected text, got a whole number"),
        ("[time]\ntick = 'soon'", "time.tick: 'soon' is not a length of time"),
        ("[time]\ntick = inf", "time.tick: inf is not a usable number"),
        ("[time]\ntick = 0.0001", "time.tick: must be between"),
        ("time = 5", "time: expected a table"),
        ("workers = 0", "workers: expected a whole number >= 1"),
        ("[defaults]\nseverity = 'critcal'", "did you mean 'critical'?"),
        ("[[defaults.mute]]\nstart = '25:00'", "mute[1].start: '25:00' is not a time of day"),
        ("[[defaults.mute]]\nstart = '22:00'", "defaults.mute[1]: end is missing"),
        ("[[defaults.mute]]\ntimezone = 'Berlin'", "'Berlin' is not a time zone"),
        (
            "state = '${NOT_SET_ANYWHERE}'",
            "state: the environment variable NOT_SET_ANYWHERE is not",
        ),
        ("[time\n", "line 1"),
    ],
)
def test_a_mistake_is_one_line_with_file_and_key(text, words):
    with pytest.raises(UserError) as caught:
        loaded(text)
    (line,) = str(caught.value).splitlines()
    assert line.startswith("stallwatch.toml: ")
    assert words in line


def test_utf_16_is_named():
    with pytest.raises(UserError, match="not UTF-8"):
        loaded("workers = 1", "utf-16")


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1.5h", 5400), ("2 Hours", 7200), ("1h 30m", 5400)]
)
def test_lengths_of_time(text, seconds):
    assert parse_duration(text) == seconds
