"""One RabbitMQ node from the system's package, with its management and Prometheus plugins."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rigs.process import HOST, Process, answers, free_port, listening, program, run, scratch

# The scripts on PATH switch to the system's own account and data.
SCRIPTS = Path("/usr/lib/rabbitmq/bin")
LOGIN = "guest:guest"


@dataclass
class RabbitMQ:
    amqp_url: str
    management_url: str  # as stallwatch takes it
    metrics_url: str
    process: Process

    def control(self, *arguments: str) -> str:
        """Run rabbitmqctl."""
        env = [f"{name}={value}" for name, value in self.process.env.items()]
        return run("env", *env, SCRIPTS / "rabbitmqctl", *arguments)


@contextmanager
def rabbitmq(stats_every: float = 5) -> Iterator[RabbitMQ]:
    server = program("rabbitmq-server", "rabbitmq-server", SCRIPTS)
    amqp, management, metrics, names, peers = (free_port() for _ in range(5))
    loopback = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"
    with scratch("rabbitmq") as folder:
        (folder / "plugins").write_text("[rabbitmq_management,rabbitmq_prometheus].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = {HOST}:{amqp}\n"
            f"management.tcp.ip = {HOST}\nmanagement.tcp.port = {management}\n"
            f"prometheus.tcp.ip = {HOST}\nprometheus.tcp.port = {metrics}\n"
            f"collect_statistics_interval = {stats_every * 1000:.0f}\n"
            "cluster_name = rig\n"
        )
        env = {
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(names),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(peers),
            "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
            "RABBITMQ_MNESIA_BASE": f"{folder}/data",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"+S 1 {loopback}",
            "RABBITMQ_CTL_ERL_ARGS": loopback,
            "RUNNING_UNDER_SYSTEMD": "true",  # or the server would be a child of the script
        }
        # Left to start its own name server, Erlang would leave it behind, on every interface.
        epmd = [program("epmd", "erlang-base"), "-address", HOST, "-port", str(names)]
        url = f"http://{HOST}:{metrics}/metrics"

        def ready() -> bool:
            return listening(amqp) and listening(management) and answers(url)

        with (
            Process(epmd, folder / "epmd.log", lambda: listening(names)),
            Process([server], folder / "rabbitmq.log", ready, env) as process,
        ):
            yield RabbitMQ(
                f"amqp://{LOGIN}@{HOST}:{amqp}//",
                f"rabbitmq+http://{LOGIN}@{HOST}:{management}",
                url,
                process,
            )
