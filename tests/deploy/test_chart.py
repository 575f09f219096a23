"""What the Helm chart renders. `make lab-checks` installs it on a real API server."""

import os
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from rigs.kubernetes import CHART, helm
from stallwatch.cli.config import load_settings
from stallwatch.cli.main import stallwatch
from tests.conftest import required

LEAST = {
    "image": {"repository": "example/stallwatch"},
    "sources": ["postgresql://watcher:${PASSWORD}@db/app?table=a&cluster=b"],
    "to": ["pagerduty://"],
}


@pytest.fixture
def render(tmp_path):
    @contextmanager
    def rendered(values):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump(LEAST | values))
        yield helm("template", "pager", CHART, "-n", "watch", "-f", tmp_path / "values.yaml")

    def by_kind(**values):
        with required(rendered(values)) as text:
            return {each["kind"]: each for each in yaml.safe_load_all(text) if each}

    return by_kind


@pytest.mark.parametrize(("tls", "scheme"), [("", "http"), ("certificate", "https")])
def test_each_copy_names_the_other_and_its_settings_load(
    render, tmp_path, monkeypatch, tls, scheme
):
    objects = render(settings='[defaults]\nobjective = "2m"\n', tlsSecret=tls)
    (tmp_path / "stallwatch.toml").write_text(objects["ConfigMap"]["data"]["stallwatch.toml"])
    monkeypatch.setenv("PASSWORD", "hunter2")
    settings = load_settings(tmp_path / "stallwatch.toml")
    assert list(settings.sources) == ["postgresql://watcher:hunter2@db/app?table=a&cluster=b"]

    (tmp_path / "stallwatch").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "stallwatch").chmod(0o755)
    (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["readinessProbe"]["httpGet"]["scheme"] == scheme.upper()
    for own, other in ((0, 1), (1, 0)):
        env = {"PATH": f"{tmp_path}:{os.defpath}", "POD_NAME": f"pager-stallwatch-{own}"}
        name, *words = subprocess.check_output(container["command"], env=env, text=True).split()
        partner = stallwatch.commands[name].make_context(name, words).params["partner"]
        assert partner == f"{scheme}://pager-stallwatch-{other}.pager-stallwatch.watch.svc:9479"


def test_secrets_are_only_in_the_secret_or_in_ones_own(render):
    objects = render(secrets={"PASSWORD": "hunter2"})
    assert objects.pop("Secret")["data"].keys() == {"PASSWORD", "STALLWATCH_TOKEN"}
    assert "hunter2" not in repr(objects)
    objects = render(existingSecret="mine")
    assert "Secret" not in objects
    assert "{'secretRef': {'name': 'mine'}}" in repr(objects["StatefulSet"])


def test_monitoring_is_optional_and_carries_the_tested_rules(render):
    assert not render().keys() & {"ServiceMonitor", "PrometheusRule"}
    objects = render(monitoring={"serviceMonitor": True, "rules": True, "labels": {"a": "b"}})
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "alerts.yml").read_text())
    monitor, service = objects["ServiceMonitor"], objects["Service"]["metadata"]["labels"]
    assert monitor["metadata"]["labels"]["a"] == "b"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service.items()
    assert service[monitor["spec"]["jobLabel"]] == "stallwatch"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"to": []}, "to must be a list"),
        ({"sources": "redis://cache"}, "sources must be a list"),
        ({"image": {}}, "set image.repository"),
        ({"secrets": {"PIN": 12345678}}, "secrets.PIN must be text"),
        ({"secrets": {"A": "b"}, "existingSecret": "mine"}, "not both"),
    ],
)
def test_values_that_could_not_page_anyone_are_refused(render, values, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        render(**values)
