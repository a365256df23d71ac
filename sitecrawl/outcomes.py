"""The reasons that a URL can end with, and the outcome that each stands for."""

from typing import Literal

Outcome = Literal["ingested", "filtered", "failed"]

INGESTED = {
    "stored": "fetched and stored",
    "unchanged": "confirmed unchanged",
    "redirected": "redirects to a page that is not listed, which was stored",
    "canonicalized": "has the content of a canonical page that is not listed, which was stored",
}
FILTERED = {
    "scheme": "not a valid http or https URL",
    "host": "on a host that is not allowed, or redirects to one",
    "pattern": "left out by include, exclude, the start URL's folder or a subclass's rules",
    "robots_txt": "forbidden by robots.txt",
    "noindex": "marked noindex",
    "duplicate": "an alias of another listed page",
    "cap": "beyond max_pages",
    "not_text": "a file that is not text: in the generated sitemap, but not stored",
    "scanned": "a document with no text, such as a scan: in the generated sitemap, but not read",
    "encrypted": "a document that needs a password: in the generated sitemap, but not read",
    "oversized": "a document past max_document_bytes: in the generated sitemap, but not read",
    "expands_too_far": "a document that unpacks past the limit: in the generated sitemap, but not read",
    "frameset": "holds only frames, which follow_links crawls as pages of their own",
    "not_stored": "fetched, but StorePipeline is switched off",
    "link_depth": "linked only beyond max_link_depth",
    "trap": "in a part of the site whose links never end",
}
GONE = {
    "not_found": "answered 404 or 410",
    "soft_404": "answered 200 with a not-found page",
}
FAILED = {
    "http_error": "answered with another error status",
    "timeout": "took longer than fetch_timeout_seconds",
    "connection": "the name did not resolve, the connection or TLS failed, or the body was cut off",
    "host_down": "not tried: its host kept failing",
    "robots_unreachable": "not tried: its host's robots.txt could not be read",
    "private_address": "leads to a private, loopback or link-local address",
    "redirect_error": "redirects in a loop, too often, or to something that is not an http or https URL",
    "url_too_long": "longer than 2,048 characters",
    "too_large": "larger than the size limit",
    "too_deep": "its HTML is nested past the limit",
    "challenge": "answered with a bot challenge",
    "consent_wall": "answered with a consent wall",
    "login_wall": "answered with a password form, although the crawl has a login",
    "unavailable": "answered 200 with a notice of maintenance or an outage",
    "empty_shell": "has no content until scripts run, or came back blank",
    "no_browser": "needs a browser, and none was found",
    "render_failed": "the browser could not render it",
    "damaged": "a document that cannot be read: in the generated sitemap, but not stored",
    "malformed": "answered with a malformed HTTP response",
    "processing_error": "extraction or a pipeline failed on it",
    "interrupted": "the run stopped before its turn",
}
REASONS = INGESTED | FILTERED | GONE | FAILED
SOFT_404_RUNS = 3  # in a row, before a soft 404 removes a page
UNREAD_DOCUMENTS = ("scanned", "encrypted", "oversized", "expands_too_far", "damaged")

# Why a page was removed or is stale, where that is not the reason of its URL.
FATES = {
    "delisted": "no sitemap lists it, and no page links to it, any more",
    "alias": "it became an alias of another page",
    "moved_away": "it redirects for good to a URL that is out of scope",
    "held_back": "its removal or new text is held back, as one of too many",
    "removal_waits": "it is no longer listed, but this run could not read all that might list it",
    "unchecked": "the filters now leave it out",
    "forgotten": "removed by sitecrawl forget",
}


def outcome_of(reason: str) -> Outcome:
    if reason in INGESTED:
        return "ingested"
    return "filtered" if reason in FILTERED else "failed"
