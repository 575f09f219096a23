"""From records to pages."""

from stallwatch.testing import configured, incidents, pages, the_page

__all__ = ["configured", "incidents", "pages", "the_page"]
