"""The Helm chart on a real API server. No pod runs, since there is no node."""

import json

from rigs.kubernetes import CHART, control_plane, helm, kubectl
from rigs.process import wait_until

VALUES = "image.repository=example/stallwatch,sources={redis://cache},to={pagerduty://}"


def test_the_pair_is_admitted_as_restricted_and_keeps_its_token_through_an_upgrade(start_rig):
    admin = start_rig(control_plane())
    kubectl(admin, "create", "namespace", "watch")
    kubectl(admin, "label", "namespace", "watch", "pod-security.kubernetes.io/enforce=restricted")

    def get(kind):
        return json.loads(kubectl(admin, "-n", "watch", "get", kind, "-o", "json"))

    def install(values):
        helm(admin, "-n", "watch", "upgrade", "--install", "stallwatch", CHART, "--set", values)
        return get("secret/stallwatch")["data"], get("statefulset/stallwatch")["spec"]["template"]

    secrets, template = install(VALUES)
    wait_until(lambda: get("pdb/stallwatch").get("status", {}).get("expectedPods") == 2, "two pods")
    wait_until(lambda: len(get("pods")["items"]) == 2, "both pods to be admitted")
    claims = [claim["metadata"]["name"] for claim in get("persistentvolumeclaims")["items"]]
    assert claims == ["state-stallwatch-0", "state-stallwatch-1"]
    selector = get("service/stallwatch")["spec"]["selector"]
    for pod in get("pods")["items"]:
        assert pod["spec"]["subdomain"] == "stallwatch"
        assert selector.items() <= pod["metadata"]["labels"].items()

    assert install(VALUES) == (secrets, template)
    more, changed = install(f"{VALUES},secrets.PASSWORD=x,tlsSecret=certificate")
    assert more == secrets | {"PASSWORD": "eA=="}
    assert changed["metadata"]["annotations"] != template["metadata"]["annotations"]
