import pytest

from stallwatch.cli.config import load_settings
from stallwatch.io.urls import Address, public_name, refuse_missing_scheme
from stallwatch.schemas.errors import UserError
from tests.support.product import complaint


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("redis://:hunter2@cache:6379/1", "redis://cache:6379/1"),
        ("postgresql://app:hu/nt?er#2@x@db/app?table=jobs", "postgresql://db/app?table=jobs"),
        ("postgresql://db/app?password=hunter@2&table=a.b", "postgresql://db/app?table=a.b"),
        ("https://hunter2@host/metrics?code=hunter2", "https://host/metrics"),
        ("slack+https://hooks.example/services/T0/B0/hunter2", "slack+https://hooks.example"),
        ("sqlite:////home/ann@corp/app.db", "sqlite:////home/ann@corp/app.db"),
        ("kafka://a:9092,b:9092/metrics", "kafka://a:9092,b:9092/metrics"),
        ("sqs://eu-west-1?queues=&msk=*", "sqs://eu-west-1?queues=&msk=*"),
        ("dumps/ann@corp?.csv", "dumps/ann@corp?.csv"),
    ],
)
def test_a_name_holds_no_secret(url, name):
    assert public_name(url) == name


def test_an_explanation_is_one_line_without_secrets():
    address = Address("mysql://app:p%40ss@db/app?sslpassword=opensesame")
    error = OSError("bad p@ss\n  or p%40ss\n or 'opensesame'")
    assert address.explain(error) == "bad *** or *** or '***'"


@pytest.mark.parametrize(("text", "seconds"), [("15", 15), ("0.5s", 0.5), ("2m", 120)])
def test_lengths_of_time(text, seconds):
    assert Address(f"redis://cache?interval={text}").seconds("interval", 1) == seconds


@pytest.mark.parametrize(
    "typed",
    [
        "app:hunter2@db:5432/app?table=jobs",
        ":hunter2@cache:6379",
        "//app:hu/nt er2@db/app",
        "redis:/:hunter2@cache",
        "redis//:hunter2@cache",
        "app:hunter2@host/metrics?target=http://x",
        "db/app?password=hunter2",
        "host=db user=app password=hunter2",
        "hunter2@host:9404/metrics",
        "hooks.slack.com/services/T0/B0/hunter2",
        "slack+hooks.slack.com/services/T0/B0/hunter2",
    ],
)
def test_a_url_without_its_scheme_is_refused_and_not_shown(typed):
    with pytest.raises(UserError, match="lacks its scheme") as refusal:
        refuse_missing_scheme(typed)
    assert "hunter2" not in str(refusal.value)


def test_what_is_no_such_url_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "10:00@host.csv").touch()
    (tmp_path / "example.com").mkdir()
    paths = ["10:00@host.csv", "./a:b@c", "ann@corp.csv", "example.com/new.jsonl", "out.d/a", "-"]
    for text in [*paths, "redis://:pw@cache", "kafka-1:9092", "note: ask ann@corp.com", "id=key"]:
        refuse_missing_scheme(text)


TYPED = "app:hunter2@localhost:1/app"


@pytest.mark.parametrize("arguments", [["replay", TYPED], ["run", "-", f"--to={TYPED}"]])
def test_no_command_echoes_it(arguments, tmp_path):
    said = complaint(*arguments, cwd=tmp_path)
    assert "lacks its scheme" in said
    assert "hunter2" not in said


@pytest.mark.parametrize("key", ["sources", "to", "ping", "rejects", "receivers.pager.url"])
def test_no_setting_echoes_it(key, tmp_path):
    (path := tmp_path / "stallwatch.toml").write_text(f'{key} = "{TYPED}"')
    with pytest.raises(UserError, match=f"{key}.*lacks its scheme") as refusal:
        load_settings(path)
    assert "hunter2" not in str(refusal.value)
