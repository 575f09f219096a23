"""The command lines of `notify` and `mute`."""

from pathlib import Path
from typing import Any

import click

from stallwatch.cli import options
from stallwatch.cli.durations import parse_duration


@click.command()
@click.argument("source", required=False)
@click.option("--to", multiple=True, metavar="DEST", help="May be repeated.")
@click.option(
    "--severity",
    type=click.Choice(["info", "warning", "critical"], case_sensitive=False),
    help="The least to send. [default: warning; for PagerDuty, critical]",
)
@click.option("--cause", "causes", multiple=True, metavar="CAUSE", help="Send only these.")
@click.option("--label", "labels", multiple=True, metavar="NAME=GLOB", help="Send only matches.")
@click.option("--test", is_flag=True, help="Send a test incident instead, and resolve it.")
@click.option("--for", "length", type=parse_duration, metavar="TIME", help="Keep the test open.")
@options.state
@options.ping
@options.log_format
@options.config
def notify(source: str | None, test: bool, length: float | None, **flags: Any) -> None:
    """Deliver an alerts topic, or a file of incident messages.

    \b
    A DEST is a name from [receivers] in the settings, or one of
      alertmanager+http://HOST:PORT
      pagerduty:                  with STALLWATCH_PAGERDUTY_KEY
      slack+https://HOST/PATH     or slack: with STALLWATCH_SLACK_URL
      webhook+https://HOST/PATH   signed with STALLWATCH_WEBHOOK_SECRET

    \b
    Examples:
      stallwatch notify kafka://localhost:9092/alerts --to alertmanager+http://localhost:9093
      stallwatch notify --test --to slack:
    """
    from stallwatch.cli.notify import notify_settings
    from stallwatch.service.notify import notify
    from stallwatch.service.path_check import send_test

    if length is not None and not test:
        raise click.UsageError("--for goes with --test")
    settings = notify_settings(source, **flags)
    if test:
        send_test(settings, length)
    else:
        notify(settings)


@click.command()
@click.argument("name", required=False, metavar="[SUBJECT]")
@click.option("--for", "length", type=parse_duration, metavar="TIME", help="2h, say.")
@click.option("--reason", metavar="TEXT", help="For whoever wonders why it is quiet.")
@click.option("--system", default="*", metavar="GLOB", help="Only in this system.")
@click.option("--cluster", default="*", metavar="GLOB", help="Only in this cluster.")
@click.option("--end", is_flag=True, help="End the subject's mute now.")
@click.option("--maintenance", is_flag=True, help="Also learn nothing from this time.")
@options.server
@click.option("--state", metavar="DIR", help="That of the services. [default: all of this user's]")
@options.as_json
@options.config
def mute(config: Path | None, state: str | None, **flags: Any) -> None:
    """Keep a subject's incidents from receivers for a while. With no subject, list the mutes.

    SUBJECT is a name or a glob. An incident that is still open when its mute ends is sent then.

    \b
    Examples:
      stallwatch mute exports --for 2h --reason "migrating the database"
      stallwatch mute exports --end
    """
    from stallwatch.cli.config import load_settings
    from stallwatch.cli.mute import mute

    mute(state or load_settings(config).state, config, **flags)
