"""A real Prometheus, with given history or targets, and a real VictoriaMetrics."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from urllib.parse import urlsplit
from urllib.request import urlopen

from rigs.databases import Database
from rigs.process import HOST, Process, answers, free_port, program, run, scratch


@contextmanager
def prometheus(
    history: Iterable[str] = "", scrape: Sequence[str] = (), flags: Sequence[str] = ()
) -> Iterator[Database]:
    """`history` is OpenMetrics with timestamps, as text or lines; `scrape` is read each second."""
    server, address = program("prometheus", "prometheus"), f"{HOST}:{free_port()}"
    with scratch("prometheus") as folder:
        data, config = folder / "data", folder / "prometheus.yml"
        if history:
            lines = [history.removesuffix("# EOF\n")] if isinstance(history, str) else history
            with (folder / "history").open("w") as file:
                file.writelines(chain(lines, ["# EOF\n"]))
            backfill = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=744h")
            run(program("promtool", "prometheus"), *backfill, folder / "history", data)
        targets = [
            {"targets": [url.netloc], "labels": {"__metrics_path__": url.path}}
            for url in map(urlsplit, scrape)
        ]
        job = {"job_name": "rig", "scrape_interval": "1s", "static_configs": targets}
        config.write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            server,
            f"--config.file={config}",
            f"--storage.tsdb.path={data}",
            "--storage.tsdb.retention.time=100y",
            f"--web.listen-address={address}",
            *flags,
        ]
        url = f"http://{address}"
        with Process(command, folder / "server.log", lambda: answers(f"{url}/-/ready")) as process:
            yield Database(url, process)


@contextmanager
def victoria_metrics(history: str) -> Iterator[Database]:
    """`history` is Prometheus text with timestamps."""
    server, address = program("victoria-metrics", "victoria-metrics"), f"{HOST}:{free_port()}"
    with scratch("victoria-metrics") as folder:
        url = f"http://{address}"
        command = [server, f"-storageDataPath={folder / 'data'}", f"-httpListenAddr={address}"]
        with Process(command, folder / "server.log", lambda: answers(f"{url}/health")) as process:
            urlopen(f"{url}/api/v1/import/prometheus", history.encode()).close()
            urlopen(f"{url}/internal/force_flush").close()
            yield Database(url, process)
