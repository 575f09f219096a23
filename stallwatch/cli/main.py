"""The command line. Each command imports its work only when it runs."""

import io
import logging
import os
import sys
from pathlib import Path
from typing import Any

import click

from stallwatch.cli import actions, cluster, delivery_commands, explain, options
from stallwatch.cli.durations import parse_duration
from stallwatch.io.urls import refuse_missing_scheme
from stallwatch.schemas.errors import UserError
from stallwatch.service.logs import log_as

SCHEMAS = ("incident", "sample", "job-event", "registry", "settings")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="stallwatch")
def stallwatch() -> None:
    """Tells the on-call engineer that a queue has stalled, why, and what to do, once.

    \b
    A SOURCE is a file, a folder, - or one of
      kafka://HOST:PORT/TOPIC        metrics and job events, in any known format
      kafka+groups://HOST:PORT       consumer groups' offsets
      prometheus+http://HOST:PORT    a Prometheus server
      http://HOST:PORT/metrics       an exporter
      redis://HOST:PORT              Sidekiq
      postgresql:// mysql:// sqlite://   a job table
      sqs://REGION                   SQS, through CloudWatch

    Start with: stallwatch demo
    """


@stallwatch.command()
@options.as_json
@click.option("--to", metavar="TOPIC", help="Play a simulation into kafka://HOST:PORT/TOPIC.")
@options.report
def demo(as_json: bool, to: str | None, report: Path | None) -> None:
    """Show the product on recordings of real faults.

    \b
    Examples:
      stallwatch demo
      stallwatch demo --to kafka://localhost:9092/metrics
    """
    from stallwatch.cli.config import load_settings
    from stallwatch.demo.live import play_into
    from stallwatch.demo.recorded import show

    if to:
        play_into(to, load_settings(None))
    else:
        show(as_json, report)


@stallwatch.command()
@options.as_json
@options.since
@options.workers
@options.report
@options.labels
@click.option("--max-missed", **options.ALLOWANCE, help="Missed faults that --labels lets pass.")
@click.option("--max-false", **options.ALLOWANCE, help="False pages that --labels lets pass.")
@click.option("--write-labels", "draft", type=Path, metavar="FILE", help="Draft a labels file.")
@click.option("--force", is_flag=True, help="Let --write-labels replace a file.")
@options.reading
def replay(
    as_json: bool,
    since: float | None,
    report: Path | None,
    labels: Path | None,
    max_missed: int,
    max_false: int,
    draft: Path | None,
    force: bool,
    **flags: Any,
) -> int:
    """Show what you would have been told about the past.

    \b
    Examples:
      stallwatch replay last-week.jsonl.gz
      stallwatch replay prometheus+http://localhost:9090 --since 7d --report week.html
      stallwatch replay last-week.jsonl.gz --labels faults.csv   (exit status 3 on a mismatch)
    """
    from stallwatch.cli import scoring
    from stallwatch.folders import check_free
    from stallwatch.replay.replay import replay
    from stallwatch.replay.report import ReportFile

    file = ReportFile(report) if report else None
    if (max_missed or max_false) and not labels:
        raise click.UsageError("--max-missed and --max-false need --labels")
    settings = options.settings_from(**flags)
    faults = scoring.load_labels(labels, settings) if labels else None
    if draft:
        check_free(draft, force)
    observer = file.recorder if file else None
    messages, past = replay(settings, as_json, since, flags["config"] is not None, observer)
    if draft:
        scoring.write_labels(draft, force, messages, past)
    score = None if faults is None else scoring.judged(faults, messages, past)
    if file:
        file.write(messages, score, past.markers)
    return scoring.verdict(score, as_json, max_missed, max_false) if score else 0


@stallwatch.command()
@options.labels
@click.option("--write", type=Path, metavar="FILE", help="Save the settings, with the change.")
@click.option("--force", is_flag=True, help="Let --write replace a file.")
@options.since
@options.reading
def tune(
    labels: Path | None, write: Path | None, force: bool, since: float | None, **flags: Any
) -> None:
    """Propose the smallest change of settings that fits known faults.

    \b
    Examples:
      stallwatch tune last-week.jsonl.gz --labels faults.csv
      stallwatch tune last-week.jsonl.gz --labels faults.csv --write tuned.toml
    """
    from stallwatch.cli.tune import tune

    if labels is None:
        raise click.UsageError("tune needs --labels FILE; `replay --write-labels FILE` drafts one")
    tune(options.settings_from(**flags), since, labels, flags["config"], write, force)


@stallwatch.command()
@click.option("--with", "other", type=Path, required=True, metavar="FILE", help="The new settings.")
@options.labels
@options.as_json
@options.since
@options.reading
def compare(
    other: Path, labels: Path | None, as_json: bool, since: float | None, **flags: Any
) -> None:
    """Show which pages would appear, vanish or move under other settings.

    \b
    Examples:
      stallwatch compare last-week.jsonl.gz --with tuned.toml
      stallwatch compare last-week.jsonl.gz --config old.toml --with new.toml
    """
    from stallwatch.cli.compare import compare

    old = options.settings_from(**flags)
    flags |= {"config": other, "sources": old.sources}
    compare(old, options.settings_from(**flags), since, labels, as_json)


@stallwatch.command()
@click.option(
    "--to",
    multiple=True,
    metavar="DEST",
    help="kafka://HOST:PORT/TOPIC, a file, - for JSON, or a receiver as for `notify`. "
    "May be repeated. [default: print]",
)
@options.state
@options.ping
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    help="For the status page, health and metrics; or off. [default: 127.0.0.1:9479, if free]",
)
@click.option(
    "--partner",
    envvar="STALLWATCH_PARTNER",
    metavar="URL",
    help="The other copy of a pair. Both need the same STALLWATCH_TOKEN.",
)
@options.tls
@options.log_format
@click.option("--rejects", metavar="TOPIC", help="Note each unreadable record in this topic.")
@click.option("--record", type=Path, metavar="DIR", help="Keep a rolling recording for replay.")
@options.as_json
@options.since
@options.workers
@cluster.peers
@options.reading
def run(as_json: bool, since: float | None, record: Path | None, **flags: Any) -> None:
    """Watch sources and publish incidents, until stopped.

    \b
    Examples:
      stallwatch run redis://localhost:6379
      stallwatch run kafka://localhost:9092/metrics --to kafka://localhost:9092/alerts
    """
    from stallwatch.service.run import run

    run(lambda: options.settings_from(**flags), as_json, since, record)


@stallwatch.command()
@click.option("--to", "target", required=True, metavar="FILE|TOPIC", help="Where to save it.")
@click.option("--for", "length", type=parse_duration, metavar="TIME", help="Stop after 10m, say.")
@click.option("--once", is_flag=True, help="Save the history that a source holds, and stop.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@options.since
@options.reading
def record(
    target: str, length: float | None, once: bool, force: bool, since: float | None, **flags: Any
) -> None:
    """Save or forward input in stallwatch's own format.

    \b
    Examples:
      stallwatch record redis://localhost:6379 --to sidekiq.jsonl.zst --for 1h
      stallwatch record sqs://eu-west-1 --to kafka://localhost:9092/metrics
    """
    from stallwatch.service.record import record

    record(options.settings_from(**flags), target, since, length, once, force)


@stallwatch.command()
@options.as_json
@options.since
@options.reading
def inspect(as_json: bool, since: float | None, **flags: Any) -> None:
    """Show what is understood, and what data is missing.

    \b
    Example:
      stallwatch inspect http://localhost:9308/metrics
    """
    from stallwatch.cli.inspect import inspect

    inspect(options.settings_from(**flags), as_json, since)


@stallwatch.command()
@click.argument("source")
@click.option("--open", "only_open", is_flag=True, help="Leave out what has resolved.")
@options.since
@options.as_json
@options.config
def incidents(
    source: str, only_open: bool, since: float | None, as_json: bool, config: Path | None
) -> None:
    """List the open and past incidents of an alerts topic, or of a file of messages.

    \b
    Examples:
      stallwatch incidents kafka://localhost:9092/alerts --since 7d
      stallwatch incidents alerts.jsonl --open --json
    """
    from stallwatch.cli.config import load_settings
    from stallwatch.cli.incidents import incidents

    incidents(source, load_settings(config), as_json, only_open, since)


@stallwatch.command()
@click.argument("name", type=click.Choice(SCHEMAS))
def schema(name: str) -> None:
    """Print a JSON Schema.

    \b
    Example:
      stallwatch schema incident
    """
    from stallwatch.cli.schema import json_schema

    click.echo(json_schema(name))


stallwatch.add_command(explain.explain)
stallwatch.add_command(cluster.join)
stallwatch.add_command(delivery_commands.notify)
stallwatch.add_command(delivery_commands.mute)
for command in actions.COMMANDS:
    stallwatch.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a queue's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    log_as("text")
    log = logging.getLogger("stallwatch")
    try:
        for word in (*sys.argv[1:], os.environ.get("STALLWATCH_PING", "")):
            refuse_missing_scheme(word.partition("=")[2] if word.startswith("--") else word)
        sys.exit(stallwatch(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        log.error("%s", " ".join(error.format_message().split()))
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
