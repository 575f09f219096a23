"""The runbooks in docs/causes/, between each page's two marks."""

from pathlib import Path

from stallwatch.detectors.cause import Family
from stallwatch.detectors.registry import CAUSES

FOLDER = Path(__file__).parents[2] / "docs/causes"
PAGES = {
    Family.QUEUE: "queues.md",
    Family.KAFKA: "kafka.md",
    Family.RESOURCE: "resources.md",
    Family.ANY: "silence.md",
    Family.METRIC: "unusual.md",
}
START = "<!-- `make docs` writes this part, from the files in stallwatch/detectors. -->"
END = "<!-- End of that part. -->"


def _filled(name, text):
    before, rest = (FOLDER / name).read_text().split(START)
    return f"{before}{START}\n\n{text}\n\n{END}{rest.split(END)[1]}"


def pages():
    filled, index = {}, ["| Page | Causes |", "|---|---|"]
    for family, name in PAGES.items():
        runbooks = {}  # several files may find one cause
        for cause in CAUSES:
            if cause.family is family:
                runbooks.setdefault(cause.name, []).append(cause.runbook.strip())
        for texts in runbooks.values():
            texts.sort(key=len, reverse=True)  # the main one, and then what others add to it
        blocks = (block for cause, texts in runbooks.items() for block in (f"## {cause}", *texts))
        filled[FOLDER / name] = page = _filled(name, "\n\n".join(filter(None, blocks)))
        links = ", ".join(f"[`{cause}`]({name}#{cause})" for cause in runbooks)
        index.append(f"| [{page.splitlines()[0].removeprefix('# ')}]({name}) | {links} |")
    return filled | {FOLDER / "README.md": _filled("README.md", "\n".join(index))}
