import pytest

from stallwatch.io.urls import Address, public_name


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
