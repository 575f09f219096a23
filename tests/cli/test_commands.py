import json
import re
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner

from stallwatch.cli.main import stallwatch as commands
from stallwatch.cli.schema import json_schema
from tests.support.product import complaint, messages, stallwatch


def validator(name):
    schema = json.loads(json_schema(name))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_demo_tells_of_four_faults_and_not_of_the_burst(tmp_path):
    done = stallwatch("demo", cwd=tmp_path)
    pages = re.findall(rb"UTC  (?:WARNING|CRITICAL)  (\w+)", done.stdout)
    assert pages == [b"workers_stuck", b"poison_job", b"processing_failures", b"broker_down"]
    assert done.stdout.count(b"RESOLVED") == 4
    assert b"newsletter" not in done.stdout
    (report,) = tmp_path.iterdir()
    assert report.as_uri() in done.stderr
    assert b"workers_stuck on default" in report.read_bytes()


def test_help_imports_nothing_heavy():
    code = "import sys, stallwatch.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bytewax", "river", "rich", "confluent_kafka", "msgspec"} & set(loaded)


@pytest.mark.parametrize("name", commands.commands)
def test_each_help_has_an_example(name):
    assert f"  stallwatch {name}" in CliRunner().invoke(commands, [name, "--help"]).output


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["replay"], 1, "name a source"),
        (["replay", "x", "--since", "lately"], 2, "'lately' is neither like 7d"),
        (["replay", "amqp://me:hunter2@localhost/q"], 1, "amqp://localhost/q: a source is"),
        (["replay", "x", "--config", "none.toml"], 1, "none.toml: no such file"),
        (["run", "-", "--to", "teams+https://localhost/hunter2"], 1, "cannot publish to teams"),
        (["run", "-", "--to", "no/folder/x"], 1, "no/folder/x: No such file"),
        (["run", "kafka://localhost:1/t", "--to", "kafka://localhost:1/t"], 1, "both a source and"),
        (["run", "kafka://localhost:1"], 1, "kafka://HOST:PORT/TOPIC"),
    ],
)
def test_a_mistake_is_one_line(arguments, status, words):
    line = complaint(*arguments, expect=status, input=b"")
    assert words in line
    assert "hunter2" not in line


def test_messages_and_input_fit_their_schemas(morning_messages, morning_file):
    incident, event, sample = map(validator, ("incident", "job-event", "sample"))
    for message in messages(morning_messages):
        incident.validate(message)
        assert incident.is_valid(message | {"cause": "gremlins"})
        assert not incident.is_valid(message | {"severity": "dire"})
    for line in messages(morning_file.read_bytes())[:200]:
        assert (event.is_valid(line), sample.is_valid(line)) == ("job" in line, "job" not in line)
    validator("registry").validate({"ts": 1, "event": "registered", "kinds": ["A"]})


def test_the_settings_schema_takes_what_people_write():
    settings = validator("settings")
    night = {"start": "22:00", "end": "06:00"}
    settings.validate({"subjects": [{"name": "a*", "objective": "5m", "mute": [night]}]})
    assert not settings.is_valid({"subjects": [{"objectve": 1}]})


def test_inspect_says_what_was_understood_and_what_is_missing(tmp_path):
    depth = {"ts": 1772701200, "system": "sqs", "entity": "a", "metric": "waiting", "value": 1}
    lines = [json.dumps(depth), "node_load1 0.5 1772701260000", '{"hello": 1}']
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    found = json.loads(stallwatch("inspect", "in.jsonl", "--json").stdout)
    assert (found["samples"], found["job_events"], found["rejected"]) == (2, 0, 1)
    assert (found["first"], found["last"]) == ("2026-03-05T09:00:00Z", "2026-03-05T09:01:00Z")
    assert found["not_understood"] == {"node_load1": 1}
    assert found["rejects"][0]["place"] == "in.jsonl:3"
    (subject,) = found["subjects"]
    assert "NotVisible" in subject["cannot_find"]["workers_stuck"]
    told = stallwatch("inspect", "in.jsonl").stdout.decode()
    assert all(words in told for words in ("a (sqs)", "NotVisible", "node_load1", "in.jsonl:3"))


def test_inspect_names_a_bad_value_and_leaves_a_cut_time_out_of_the_span(tmp_path):
    points = [f"1 {1772701200 + 60 * minute}000" for minute in range(20)]
    lines = [f'sidekiq_queue_latency{{queue="a"}} {each}' for each in (*points, "1x", "1 17727024")]
    (tmp_path / "in.prom").write_text("\n".join(lines))
    found = json.loads(stallwatch("inspect", "in.prom", "--json").stdout)
    assert (found["first"], found["last"]) == ("2026-03-05T09:00:00Z", "2026-03-05T09:19:00Z")
    assert found["notes"] == ["left out 1 record stamped far outside the rest"]
    (reject,) = found["rejects"]
    assert reject["place"] == "in.prom:21"
    assert "a number must follow the labels" in reject["reason"]
