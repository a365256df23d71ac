"""Links that act in a visitor's name."""

import re

SIGN_OUT = re.compile(
    r"(?:/|[?&](?:(?:action|do|task|cmd|mode|op)=(?:\w+\.)?)?)(?:log|sign)[-_]?(?:out|off)"
    r"(?:\.(?:php|aspx?|jsp|do|action|cgi|cfm))?/?(?:[?&=]|$)",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"[?&][\w-]{0,20}(?:[cx]srf|wpnonce|sectok|sesskey|logouttoken)[\w-]{0,20}="
    r"|[?&](?:feed|rss)_token=|\.(?:atom|rss)\?(?:.*&)?key=",  # these open a feed without a login
    re.IGNORECASE,
)


def holds_token(url: str) -> bool:
    """Whether a link may hold a token of the visitor's. In one that signs out, it can have any name."""
    address = url.partition("#")[0]
    return "?" in address and bool(SIGN_OUT.search(address) or _TOKEN.search(address))
