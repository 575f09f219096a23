"""The docs say what the product does: their tables, commands, examples and links."""

import re
import shlex
from functools import partial

import pytest
from click.testing import CliRunner

from stallwatch.cli.config import load_settings
from stallwatch.cli.main import stallwatch
from stallwatch.formats.decoder import Decoder
from stallwatch.formats.tally import Tally
from stallwatch.plugin import Notice
from stallwatch.testing import Subject, incidents, sample, using
from tests.docs.generate import ROOT, generated

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^ {4,}(?:on \w+: +|\w*\$ )?stallwatch (.+)|`stallwatch ([^`]+)`", re.M)


def in_every_page(find):
    found = [(page, each) for page in PAGES for each in find(page.read_text())]
    assert found
    return [pytest.param(page, each, id=f"{page.stem}-{n}") for n, (page, each) in enumerate(found)]


def commands(text):
    """The arguments of each, up to a comment, a pipe, a redirection or an aside."""
    text = FENCE.sub(lambda block: re.sub(r"(?m)^", "    ", block[2]), text).replace("\\\n", " ")
    lines = (shown or named for shown, named in COMMAND.findall(text))
    return [shlex.split(re.split(r" [#|>(]", line)[0]) for line in lines]


def parse(words):
    context = stallwatch.make_context("stallwatch", list(words))
    _, command, arguments = stallwatch.resolve_command(context, words)
    if arguments and "NAME" not in arguments:  # prose may name a command alone
        command.make_context(words[0], arguments, context)


def blocks(language, text):
    return [body for stated, body in FENCE.findall(text) if stated == language]


def links(text):
    return [to for to in re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", text)) if "://" not in to]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_what_is_generated_is_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run: make docs"


@pytest.mark.parametrize(("page", "words"), in_every_page(commands))
def test_a_command_that_is_shown_parses(page, words):
    parse(words)


@pytest.mark.parametrize("name", sorted(stallwatch.commands))
def test_a_commands_help_has_an_example_that_parses(name):
    examples = commands(CliRunner().invoke(stallwatch, [name, "--help"]).output)
    assert name in [words[0] for words in examples]
    for words in examples:
        parse(words)


@pytest.mark.parametrize(("page", "text"), in_every_page(partial(blocks, "toml")))
def test_an_example_of_settings_loads(page, text, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(variable, "https://example.com/secret")
    (tmp_path / "stallwatch.toml").write_text(text)
    Decoder(load_settings(tmp_path / "stallwatch.toml").input, Tally())


def test_the_examples_of_extending_work():
    cause, receiver, test = blocks("python", (ROOT / "docs/extending.md").read_text())
    defined = {}
    exec(cause + test, defined)
    defined["test_stopped_workers_are_still_called_that"]()
    queue = Subject("rabbitmq", "prod", "mail")
    levels = {"workers": 2, "running": 400}.items()
    with using(defined["PLUGIN"]):
        (page,) = incidents(sample(queue, t, *each) for t in range(0, 300, 30) for each in levels)
    assert (page.cause, (page.at - page.started_at).seconds) == ("high_prefetch", 150)
    exec(receiver, defined)
    assert b"holds 200 jobs" in defined["request"](Notice(page, [], page.at)).body


@pytest.mark.parametrize(("page", "link"), in_every_page(links))
def test_a_link_leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    assert target.exists()
    assert not anchor or anchor in anchors(target)
