"""A source's URL: its parts, its options, and what of it may be shown."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from stallwatch.schemas.errors import UserError

# Up to the last @ before the options, since people leave / ? # and @ in passwords unescaped.
_LOGIN = re.compile(r"(?<=://)((?:(?!\?\w+=).)*)@", re.DOTALL)
# Any other option may be a token. These tell two sources on one server apart.
_SHOWN = (
    *("cluster", "table", "namespace", "queues", "groups", "msk", "vhost"),
    *("tenant", "match", "target", "query", "name"),
)
_SECRET = re.compile(r"pass|secret|token$|key$|auth|sig", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"""(?![\w+.-]+://|\.{0,2}/[^/]|~)  # neither a URL nor plainly a path
    (?: \S*?:(?=\S).*@[^\s@/?]*(?:[/?]\S*)?
      | .*?(?:password|[?&]\w*(?:pwd|secret|token|key|auth|sig)\w*)=.*
      | (?:\S*@)?(?P<site>[\w+.-]+(?:\.(?:com|net|org|io|dev|cloud)|:\d+))/.+  # a webhook's path
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def is_path(source: str) -> bool:
    """A file, a folder or `-`."""
    return "://" not in source


def refuse_missing_scheme(text: str) -> None:
    """Taken for a path, such a URL would be shown whole, or even become a file's name."""
    if len(text) > 4096 or not (found := _WITHOUT_SCHEME.fullmatch(text)):
        return
    with suppress(OSError, ValueError):
        if Path(text).exists() or (found["site"] and Path(found["site"]).is_dir()):
            return
    raise UserError(
        "a URL lacks its scheme, such as redis:// or https://, and is not shown because it may "
        "hold a secret; if it is a path, begin it with ./"
    )


def public_name(url: str) -> str:
    """The URL without its login, or any option that could be a secret."""
    if "://" not in url:
        return url
    place, _, query = _split_login(url)[1].partition("?")
    if url.startswith(("slack+", "webhook+")):  # their path is the credential
        return "/".join(place.split("/")[:3])
    options = parse_qsl(query, keep_blank_values=True)  # `queues=` means none, not all
    shown = urlencode([pair for pair in options if pair[0] in _SHOWN], safe='*,:/{}="~')
    return f"{place}?{shown}" if shown else place


def _split_login(url: str) -> tuple[str, str]:
    if re.search("[\ud800-\udfff]", url):  # as Python hands over an argument's stray bytes
        raise UserError("a URL holds bytes that are not UTF-8; write them as %FF")
    found = None if ":///" in url.partition("?")[0] else _LOGIN.search(url)
    return (found[1], url[: found.start()] + url[found.end() :]) if found else ("", url)


class Globs(list[str]):
    def match(self, name: str) -> bool:
        return bool(name) and any(fnmatchcase(name, pattern) for pattern in self)


class Address:
    """A parsed URL. Each option is taken once, so that what is left is known to be unknown."""

    def __init__(self, url: str) -> None:
        self.name = public_name(url)
        login, rest = _split_login(url)
        user, _, password = login.partition(":")
        self.user, self.password = unquote(user), unquote(password)
        try:
            parts = urlsplit(rest, allow_fragments=False)
        except ValueError:
            raise self.mistake("this is not a URL") from None
        self.scheme, self.server, self.path = parts.scheme, parts.netloc, parts.path
        self.host = parts.hostname or ""
        self.rest = parse_qsl(parts.query, keep_blank_values=True)
        self.secrets = [password, self.password]
        self.secrets += [value for key, value in self.rest if _SECRET.search(key)]
        self._taken: list[str] = []
        self.stated_cluster = self.take("cluster")

    def port(self, default: int) -> int:
        try:
            return urlsplit(f"//{self.server}").port or default
        except ValueError:
            raise self.mistake("the port must be a number up to 65535") from None

    def take(self, option: str, default: str = "") -> str:
        self._taken.append(option)
        value = dict(self.rest).get(option, default)
        self.rest = [pair for pair in self.rest if pair[0] != option]
        return value

    def given(self, option: str) -> bool:
        return option in dict(self.rest)

    def seconds(self, option: str, default: float) -> float:
        text = self.take(option, str(default))
        found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh]?)", text)
        if not found or not float(found[1]):
            raise self.mistake(f"{option}={text} is not a length of time, such as 15s or 2m")
        return float(found[1]) * _UNITS[found[2]]

    def globs(self, option: str, default: str) -> Globs:
        return Globs(filter(None, map(str.strip, self.take(option, default).split(","))))

    def refuse_unknown_options(self) -> None:
        if self.rest:
            known = ", ".join(sorted(self._taken))
            raise self.mistake(f"there is no option {self.rest[0][0]!r}; the options are {known}")

    def mistake(self, what: str) -> UserError:
        return UserError(f"{self.name}: {what}")

    def explain(self, error: BaseException) -> str:
        """A failure as one short line that is safe to publish."""
        text = _hide(str(error).removeprefix(f"{self.name}: "), self.secrets)
        return " ".join(text.split())[:400] or type(error).__name__


def _hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text
