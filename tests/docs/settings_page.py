"""The tables of docs/settings.md, from each setting's default and the docstring below it."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import fields

from stallwatch.schemas.policy import Seconds
from stallwatch.schemas.settings import Override, Settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
TABLE = re.compile(r"(<!-- make docs: (\w+) -->\n)(?:\n(?:\|.*\n)+)?")


def tables_in(kind):
    """The kinds of TOML table that a value of this type may hold, however deep."""
    if isinstance(kind, type) and issubclass(kind, Struct):
        return {kind}.union(*(tables_in(field.type) for field in fields(kind)))
    return set().union(*map(tables_in, get_args(kind)))


# A [[subjects]] table is written as a Policy with three globs, which the page says in words.
KINDS = {kind.__name__: kind for kind in tables_in(Settings) - {Override}}


def meanings(kind):
    """Of the fields that the class itself declares; None for one without a docstring."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    return {
        node.target.id: after.value.value if isinstance(after, ast.Expr) else None
        for node, after in pairwise([*body, None])
        if isinstance(node, ast.AnnAssign)
    }


def default(field):
    if field.required:
        return "required"
    if not isinstance(field.default, str | int | float):
        return ""
    return f"{field.default:g} s" if field.type == Seconds else f"`{json.dumps(field.default)}`"


def table(kind):
    said, rows = meanings(kind), [("Key", "Default", "Meaning"), ("---",) * 3]
    for field in fields(kind):
        has_own_section = kind is Settings and tables_in(field.type)
        if field.name in said and not has_own_section:
            assert said[field.name], f"{kind.__name__}.{field.name} needs a docstring"
            rows.append(
                (f"`{field.encode_name}`", default(field), " ".join(said[field.name].split()))
            )
    return "".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |\n" for row in rows)


def page():
    text = PAGE.read_text()
    missing = KINDS.keys() - {name for _, name in TABLE.findall(text)}
    assert not missing, f"{PAGE.name} needs a section for {missing}"
    return TABLE.sub(lambda found: f"{found[1]}\n{table(KINDS[found[2]])}", text)
