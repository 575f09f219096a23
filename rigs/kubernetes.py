"""Helm, and a real Kubernetes control plane with no node, so that pods are admitted but not run."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rigs.jars import CACHE
from rigs.process import HOST, Process, Unavailable, free_port, listening, run, scratch

CHART = Path(__file__).parent.parent / "deploy" / "helm" / "stallwatch"


def from_conda_forge(name: str, package: str) -> str | Path:
    installed = CACHE / package / "bin" / name
    if found := shutil.which(name) or (installed.exists() and installed):
        return found
    if not (micromamba := shutil.which("micromamba")):
        raise Unavailable(f"{name} is not installed, nor micromamba to get {package} with")
    run(micromamba, "create", "-qy", "--prefix", CACHE / package, "-c", "conda-forge", package)
    return installed


def helm(*arguments: str | Path) -> str:
    return run(from_conda_forge("helm", "kubernetes-helm"), *arguments)


def kubectl(*arguments: str | Path) -> str:
    return run(from_conda_forge("kubectl", "kubernetes-client"), *arguments)


@contextmanager
def control_plane() -> Iterator[str]:
    """Yields the `--kubeconfig` option of its administrator."""
    with scratch("kubernetes") as folder, ExitStack() as stack:
        store, peer, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
        key, tokens, config = folder / "key.pem", folder / "tokens.csv", folder / "kubeconfig"
        run("openssl", "genrsa", "-out", key, "2048")
        tokens.write_text(f"{token},admin,admin,system:masters\n")
        server = {
            "server": f"https://{HOST}:{port}",
            "certificate-authority": str(folder / "apiserver.crt"),
        }
        kubeconfig = {
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
        config.write_text(json.dumps(kubeconfig))
        option = f"--kubeconfig={config}"

        def is_ready() -> bool:
            try:
                return bool(kubectl(option, "get", "--raw", "/readyz"))
            except RuntimeError:
                return False

        etcd = [
            from_conda_forge("etcd", "etcd"),
            f"--listen-client-urls=http://{HOST}:{store}",
            f"--advertise-client-urls=http://{HOST}:{store}",
            f"--listen-peer-urls=http://{HOST}:{peer}",
        ]
        api_server = [
            from_conda_forge("kube-apiserver", "kubernetes-server"),
            f"--etcd-servers=http://{HOST}:{store}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            f"--cert-dir={folder}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=lab",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ]
        controllers = [
            from_conda_forge("kube-controller-manager", "kubernetes-server"),
            option,
            "--controllers=statefulset,disruption",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        stack.enter_context(Process(etcd, folder / "etcd.log", lambda: listening(store)))
        stack.enter_context(Process(api_server, folder / "api-server.log", is_ready))
        stack.enter_context(Process(controllers, folder / "controllers.log"))
        yield option
