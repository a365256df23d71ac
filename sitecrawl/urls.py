"""URL identity: one spelling for each address (RFC 3986, section 6.2), without session ids."""

import re
from functools import lru_cache
from ipaddress import IPv6Address
from urllib.parse import quote, unquote

MAX_URL_LENGTH = 2048  # the sitemap protocol's limit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_HOST_LENGTH = 254  # of a DNS name with its final dot
_PADDING = "".join(map(chr, range(0x21)))
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")

# Brackets and "|" are not RFC 3986 characters, but browsers send them as they are, and servers rely on it.
_VERBATIM = r"A-Za-z0-9._~!$&'()*+,;=:@/?\[\]|\-"
_ESCAPE_OR_UNSAFE = re.compile(rf"%([0-9A-Fa-f]{{2}})|%|[^%{_VERBATIM}]+")
_NORMAL_ESCAPE = r"%(?:[0189A-F][0-9A-F]|2[0-9A-CF]|3[A-F]|[46]0|5[B-E]|7[B-DF])"
_PLAIN_URL = re.compile(
    r"https?://[a-z0-9-]{1,40}+(?:\.[a-z0-9-]{1,40}+){0,5}(?::(?!80/|443/)(?:[1-9]|[1-5][0-9])[0-9]{0,3})?"
    rf"/[{_VERBATIM}]*+(?:{_NORMAL_ESCAPE}[{_VERBATIM}]*+){{0,2048}}"
).fullmatch

# A session id is a long random value under a name that servers use for one. A short value, as in `sid=12`,
# names a page.
_RANDOM = r"(?=[\w,.!-]*[0-9])(?=[\w,.!-]*[A-Za-z])[A-Za-z0-9,]"
_SESSION = (
    rf"(?i:jsessionid|phpsessid|asp\.net_sessionid|cftoken|oscsid|zenid)={_RANDOM}{{16}}[\w,.!-]*+"
    r"|(?i:aspsessionid[a-z]*)=[A-Za-z0-9]{24}[A-Za-z0-9]*+"
    rf"|(?i:sess(?:ion)?_?id|sid)={_RANDOM}{{26}}[\w,.!-]*+"  # longer, as these may name a talk or a story
)
_HAS_LONG_VALUE = re.compile("=[A-Za-z0-9,]{16}").search  # a quick test, which spares most URLs the next
_HAS_SESSION = re.compile(rf"[;?&](?:{_SESSION})").search
_SESSION_PARAMETER = re.compile(rf"(?<=[?&])(?:{_SESSION})&|;(?:{_SESSION})|[?&](?:{_SESSION})(?!&)")
_IN_THE_PATH = re.compile(r";jsessionid=[\w.!:+=%-]{3,}+", re.IGNORECASE)  # there, it need not look random
_ROUTE = re.compile(r"#(?:!/?|/)[^/]")

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:").match
_PARTS = re.compile(r"(https?):[/\\]{2}([^/\\?]*)([^?]*)(.*)", re.IGNORECASE | re.DOTALL | re.ASCII).match
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(?::(.*))?", re.DOTALL).fullmatch
_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*\.?").fullmatch


def normalize(url: str) -> str:
    """The normal, ASCII spelling of an absolute http(s) URL. Raises ValueError for anything else.

    Session ids and the fragment go. A hash route, such as #/guide or #!guide, names a page and stays.
    """
    if is_normal(url):
        return url
    url, route = _split_route(url)
    url = without_sessions(url)
    parts = _PARTS(url)
    if not parts:
        scheme = _SCHEME(url)
        if scheme and scheme[0][:-1].lower() not in _DEFAULT_PORTS:
            raise ValueError(f"the scheme {scheme[0][:-1][:40]!r} is not http or https")
        raise ValueError("the URL does not start with http:// or https:// and a host")
    name, authority, written_path, query = parts.groups()
    segments = _remove_dot_segments(normalize_escapes(written_path.replace("\\", "/")))
    site = _origin(name.lower(), authority.rpartition("@")[2])
    return f"{site}{segments or '/'}{normalize_escapes(query)}{route}"


def without_sessions(text: str) -> str:
    """A URL, or a text with URLs in it, less their session ids."""
    if ";" in text:
        text = _IN_THE_PATH.sub("", text)
    return _SESSION_PARAMETER.sub("", text) if _HAS_LONG_VALUE(text) and _HAS_SESSION(text) else text


def normal_or_empty(url: str) -> str:
    """Like `normalize`, but empty for what is not an http(s) URL."""
    try:
        return normalize(url)
    except ValueError:
        return ""


def with_scheme(address: str) -> str:
    """A start address as a URL: it may be a bare domain."""
    return address if "://" in address else f"https://{address}"


def is_normal(url: str) -> bool:
    """A quick test that `normalize` would change nothing. It misses a few rare forms, such as IPv6 hosts."""
    if not _PLAIN_URL(url) or "/." in url:
        return False
    return "=" not in url or without_sessions(url) is url


def resolve(base: str, reference: str) -> str:
    """The normal URL that `reference` names in a document found at `base`."""
    reference, route = _split_route(reference)
    return _join(base.partition("#")[0], reference) + route


def _join(base: str, reference: str) -> str:
    # urljoin would drop empty path segments and an empty query, and both can name another page.
    if scheme := _SCHEME(reference):
        rest = reference[scheme.end() :]
        if rest.startswith(("/", "\\")) or not rest or not base.lower().startswith(scheme[0].lower()):
            return normalize(reference)
        reference = rest  # browsers read "https:page" on an https site as relative
    base = normalize(base)
    start = reference[:2].replace("\\", "/")
    if start == "//":
        return normalize(base[: base.index("/")] + reference)
    if start.startswith("/"):
        return normalize(origin(base) + reference)
    if not reference:
        return base
    page = base.partition("?")[0]
    return normalize((page if start.startswith("?") else page[: page.rindex("/") + 1]) + reference)


def origin(url: str) -> str:
    """The scheme, host and any port of a normalised URL: "https://example.com:8443"."""
    end = url.find("/", 8)
    return url if end < 0 else url[:end]


def end_of_origin(url: str) -> str:
    """A text that sorts right after every URL of this one's origin, as "0" follows "/"."""
    return f"{origin(url)}0"


def path(url: str) -> str:
    """All of a normalised URL that follows its origin: "/docs/?page=2"."""
    return url.removeprefix(origin(url))


def host(url: str) -> str:
    """The host of a normalised URL, with any port: "example.com:8443"."""
    return url.split("/", 3)[2]


def hostname(url: str) -> str:
    """The host of a normalised URL, without its port or the brackets of an IPv6 address."""
    name = host(url)
    return name[1 : name.index("]")] if name.startswith("[") else name.partition(":")[0]


def twins(name: str) -> list[str]:
    """A host without and with www."""
    bare = name.removeprefix("www.")
    return [bare, f"www.{bare}"]


def twin_origins(url: str) -> list[str]:
    """A URL's origin with either scheme, and without and with www."""
    return [f"{scheme}://{name}" for scheme in ("http", "https") for name in twins(host(url))]


def mount(base: str, url: str) -> str:
    """The home of the site that is published at `base`, on the server of `url`.

    It has the path of `base` if `url` lies under that path, and is otherwise the server's root.
    """
    folder = path(normalize(base)).rstrip("/")
    return origin(url) + (folder if f"{path(url)}/".startswith(f"{folder}/") else "")


def normalize_escapes(text: str) -> str:
    """A path or query with unreserved characters decoded, unsafe ones encoded, and hex in upper case."""
    return _ESCAPE_OR_UNSAFE.sub(_respell, text)


def _respell(match: re.Match[str]) -> str:
    if not match[1]:
        # Half of a surrogate pair has no UTF-8 form; a browser sends U+FFFD for it.
        return quote(match[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace"), safe="")
    character = chr(int(match[1], 16))
    return character if _UNRESERVED.match(character) else match[0].upper()


def _split_route(url: str) -> tuple[str, str]:
    """The URL without what a browser drops (padding, line breaks, tabs, the fragment), and its hash route."""
    url = url.strip(_PADDING).replace("\n", "").replace("\r", "").replace("\t", "")
    address, _, fragment = url.partition("#")
    route = fragment.partition("#")[0]
    return address, f"#{normalize_escapes(route)}" if _ROUTE.match(f"#{route}") else ""


def _remove_dot_segments(path: str) -> str:
    if "/." not in path:
        return path
    segments = path.split("/")[1:]
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments[-1] in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)


@lru_cache(maxsize=1024)
def _origin(scheme: str, authority: str) -> str:
    parts = _HOST_AND_PORT(authority)
    if not parts or not parts[1]:
        raise ValueError("the URL has no host")
    name, port = _normalize_host(parts[1]), parts[2]
    if port and not (port.isascii() and port.isdigit() and len(port) < 10 and 0 < int(port) < 65536):
        raise ValueError(f"the port {port[:40]!r} is not a number from 1 to 65535")
    if not port or int(port) == _DEFAULT_PORTS[scheme]:
        return f"{scheme}://{name}"
    return f"{scheme}://{name}:{int(port)}"


def _normalize_host(written: str) -> str:
    try:
        if written.startswith("[") and written.endswith("]") and "%" not in written:
            return f"[{IPv6Address(written[1:-1]).compressed}]"
        name = unquote(written, errors="strict")
        name = name.lower() if name.isascii() else _punycode(name)
        if len(name) <= _MAX_HOST_LENGTH and _HOST_NAME(name):
            return name
    except ValueError:
        pass
    raise ValueError(f"the host {written[:80]!r} is not a valid name or address")


def _punycode(name: str) -> str:
    """Map as browsers do (UTS 46). Python's own codec would turn faß.de into fass.de, another site."""
    import idna

    if len(name) > _MAX_HOST_LENGTH:
        raise ValueError("too long")
    labels = idna.uts46_remap(name, std3_rules=False).split(".")
    return ".".join(each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)
