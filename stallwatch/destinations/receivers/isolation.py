"""A plugin's receiver that raises loses that one message, and holds up no other."""

from stallwatch.destinations.destination import RefusedError
from stallwatch.destinations.receivers.kind import Kind, Notice, Request
from stallwatch.schemas import plugin_errors
from stallwatch.schemas.plugin_errors import BadPluginError


def isolated_kind(plugin: str, kind: Kind) -> Kind:
    def request(notice: Notice) -> Request:
        try:
            made = kind.request(notice)
            if not isinstance(made, Request) or not isinstance(made.body, bytes):
                raise BadPluginError("a receiver must return a Request whose body is bytes")
            if not all((name + value).isprintable() for name, value in made.headers):
                raise BadPluginError("a receiver's headers must be printable text")
            return made
        except (Exception, SystemExit) as error:
            what = plugin_errors.note(plugin, error)
            raise RefusedError(f"plugin {plugin} failed: {what}") from None

    return kind._replace(request=request)
