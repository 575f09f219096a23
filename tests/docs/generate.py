"""`make docs`: writes the parts of docs/ that come from the code."""

from pathlib import Path

from stallwatch.cli.main import SCHEMAS
from stallwatch.cli.schema import json_schema
from tests.docs import cause_pages, metrics_page, settings_page

ROOT = Path(__file__).parents[2]


def generated():
    schemas = {ROOT / f"docs/schemas/{name}.json": json_schema(name) + "\n" for name in SCHEMAS}
    references = {module.PAGE: module.page() for module in (metrics_page, settings_page)}
    return schemas | references | cause_pages.pages()


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
