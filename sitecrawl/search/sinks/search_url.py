"""Reading search_url. It may hold a password, so no error repeats any part of it."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from sitecrawl.errors import UsageError


@dataclass(frozen=True)
class SearchUrl:
    scheme: str
    host: str
    port: int | None
    name: str  # of the index or database
    user: str
    password: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)


def parse(text: str) -> SearchUrl:
    try:
        url = urlsplit(text.strip())
        port = url.port
        parameters = dict(parse_qsl(url.query.replace("+", "%2B"), strict_parsing=True))
    except ValueError:
        url = None
    # A later @ means that a / or ? in the password cut it short, and the rest was taken for the host.
    if url is None or "@" in url.path + url.query or "#" in text:
        raise UsageError(
            "search_url: must look like SCHEME://USER:PASSWORD@HOST:PORT/NAME, "
            "with any of / ? # @ [ ] % in a password percent-encoded"
        )
    return SearchUrl(
        scheme=url.scheme,
        host=unquote(url.hostname or ""),
        port=port,
        name=unquote(url.path.strip("/")),
        user=unquote(url.username or ""),
        password=unquote(url.password or ""),
        parameters=parameters,
    )


def authority(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
