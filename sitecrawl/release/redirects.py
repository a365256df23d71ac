"""Redirect rules in each server's language. A URL stays text in all of them."""

import re
from urllib.parse import unquote, unquote_to_bytes

from sitecrawl import urls

PLAIN = re.compile(r"[\w/.~-]", re.ASCII)


def netlify(old: str, new: str) -> str:
    """A * and a segment that begins with a colon would be placeholders."""
    path, _, query = old.replace("*", "%2A").replace("/:", "/%3A").partition("?")
    parameters = filter(None, query.replace("=:", "=%3A").split("&"))
    return " ".join([path, *parameters, new.replace("/:", "/%3A"), "301"])


def nginx(old: str, new: str) -> str:
    """A location is compared with the decoded path. Nothing can escape a $ in a target, so it is encoded."""
    action = f'{{ return 301 "{new.replace("$", "%24")}"; }}'
    if "?" in old or not _is_text(path := unquote(old)):
        return f'if ($request_uri ~ "^{_pattern(old.encode())}$") {action}'
    return f"location = {_quoted(path)} {action}"


def apache(old: str, new: str) -> str:
    """RedirectMatch compares the decoded path and encodes the target's, so it cannot lead to just any URL."""
    path, mark, query = old.partition("?")
    new_path, *rest = new.partition("?")
    if not _is_text(decoded := unquote(new_path)) or re.search("[?#]", decoded):
        return ""
    target = _quoted(re.sub(r"[\\${&]", r"\\\g<0>", "".join([decoded, *rest])))  # not $1 or ${VARIABLE}
    rule = f'RedirectMatch 301 "^{_pattern(unquote_to_bytes(path))}$" {target}'
    return f'<If "%{{QUERY_STRING}} =~ m#^{_pattern(query.encode())}$#">\n    {rule}\n</If>' if mark else rule


SERVERS = {"netlify": netlify, "nginx": nginx, "apache": apache}


def rule(server: str, origin: str, old: str, new: str) -> str:
    """For the server of `origin`. Empty if that never sees the old URL, or cannot lead to the new one."""
    if urls.origin(old) != origin or "#" in old:
        return ""
    is_local = urls.origin(new) == origin and not urls.path(new).startswith("//")
    return SERVERS[server](urls.path(old), urls.path(new) if is_local else new)


def _is_text(decoded: str) -> bool:
    return decoded.isprintable() and "\ufffd" not in decoded


def _quoted(text: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text) + '"'


def _pattern(text: bytes) -> str:
    """A regular expression for exactly these bytes, with nothing in it that a server's parser reads."""
    characters = (chr(byte) if PLAIN.match(chr(byte)) else f"\\x{byte:02x}" for byte in text)
    return "".join(characters).replace(".", r"\.")
