"""Why a URL or a sitemap ended as it did, and the outcome that each reason stands for."""

from enum import StrEnum
from typing import Self


class Outcome(StrEnum):
    INGESTED = "ingested"
    FILTERED = "filtered"
    FAILED = "failed"


class Reason(StrEnum):
    """The values are stored and shown to users. A reason that a listed URL can end with has an outcome."""

    meaning: str
    outcome: Outcome | None

    def __new__(cls, value: str, meaning: str = "", outcome: Outcome | None = None) -> Self:
        reason = str.__new__(cls, value)
        reason._value_, reason.meaning, reason.outcome = value, meaning, outcome
        return reason

    def __repr__(self) -> str:
        return repr(self.value)

    NONE = ""

    STORED = "stored", "fetched and stored", Outcome.INGESTED
    UNCHANGED = "unchanged", "confirmed unchanged", Outcome.INGESTED
    REDIRECTED = "redirected", "redirects to a page that is not listed, which was stored", Outcome.INGESTED
    CANONICALIZED = (
        "canonicalized",
        "has the content of a canonical page that is not listed, which was stored",
        Outcome.INGESTED,
    )

    SCHEME = "scheme", "not a valid http or https URL", Outcome.FILTERED
    HOST = "host", "on a host that is not allowed, or redirects to one", Outcome.FILTERED
    PATTERN = (
        "pattern",
        "left out by include, exclude, the start URL's folder or a subclass's rules",
        Outcome.FILTERED,
    )
    ROBOTS_TXT = "robots_txt", "forbidden by robots.txt", Outcome.FILTERED
    NOINDEX = "noindex", "marked noindex", Outcome.FILTERED
    DUPLICATE = "duplicate", "an alias of another listed page", Outcome.FILTERED
    CAP = "cap", "beyond max_pages", Outcome.FILTERED
    NOT_TEXT = (
        "not_text",
        "a file that is not text: in the generated sitemap, but not stored",
        Outcome.FILTERED,
    )
    SCANNED = (
        "scanned",
        "a document with no text, such as a scan: in the generated sitemap, but not read",
        Outcome.FILTERED,
    )
    ENCRYPTED = (
        "encrypted",
        "a document that needs a password: in the generated sitemap, but not read",
        Outcome.FILTERED,
    )
    OVERSIZED = (
        "oversized",
        "a document past max_document_bytes: in the generated sitemap, but not read",
        Outcome.FILTERED,
    )
    EXPANDS_TOO_FAR = (
        "expands_too_far",
        "a document that unpacks past the limit: in the generated sitemap, but not read",
        Outcome.FILTERED,
    )
    FRAMESET = (
        "frameset",
        "holds only frames, which follow_links crawls as pages of their own",
        Outcome.FILTERED,
    )
    FORM = (
        "form",
        "little more than a demand to sign in, or a form to register or reset a password",
        Outcome.FILTERED,
    )
    NOT_STORED = "not_stored", "fetched, but StorePipeline is switched off", Outcome.FILTERED
    LINK_DEPTH = "link_depth", "linked only beyond max_link_depth", Outcome.FILTERED
    TRAP = "trap", "in a part of the site whose links never end", Outcome.FILTERED

    NOT_FOUND = "not_found", "answered 404 or 410", Outcome.FAILED
    SOFT_404 = "soft_404", "answered 200 with a not-found page", Outcome.FAILED
    HTTP_ERROR = "http_error", "answered with another error status", Outcome.FAILED
    TIMEOUT = "timeout", "took longer than fetch_timeout_seconds", Outcome.FAILED
    CONNECTION = (
        "connection",
        "the name did not resolve, the connection or TLS failed, or the body was cut off",
        Outcome.FAILED,
    )
    HOST_DOWN = "host_down", "not tried: its host kept failing", Outcome.FAILED
    ROBOTS_UNREACHABLE = (
        "robots_unreachable",
        "not tried: its host's robots.txt could not be read",
        Outcome.FAILED,
    )
    PRIVATE_ADDRESS = "private_address", "leads to a private, loopback or link-local address", Outcome.FAILED
    REDIRECT_ERROR = (
        "redirect_error",
        "redirects in a loop, too often, or to something that is not an http or https URL",
        Outcome.FAILED,
    )
    URL_TOO_LONG = "url_too_long", "longer than 2,048 characters", Outcome.FAILED
    TOO_LARGE = "too_large", "larger than the size limit", Outcome.FAILED
    TOO_DEEP = "too_deep", "its HTML is nested past the limit", Outcome.FAILED
    CHALLENGE = "challenge", "answered with a bot challenge", Outcome.FAILED
    CONSENT_WALL = "consent_wall", "answered with a consent wall", Outcome.FAILED
    LOGIN_WALL = "login_wall", "answered with a demand to sign in, in place of the page", Outcome.FAILED
    UNAVAILABLE = (
        "unavailable",
        "answered 200 with a server's error text, a refusal or a notice of an outage",
        Outcome.FAILED,
    )
    SAME_TEXT = (
        "same_text",
        "answered with one new text, as did other pages that used to differ",
        Outcome.FAILED,
    )
    TEMPORARY_REDIRECT = "temporary_redirect", "has begun to redirect, but only temporarily", Outcome.FAILED
    EMPTY_SHELL = "empty_shell", "has no content until scripts run, or came back blank", Outcome.FAILED
    NO_BROWSER = "no_browser", "needs a browser, and none was found", Outcome.FAILED
    RENDER_FAILED = "render_failed", "the browser could not render it", Outcome.FAILED
    DAMAGED = (
        "damaged",
        "a document that cannot be read: in the generated sitemap, but not stored",
        Outcome.FAILED,
    )
    MALFORMED = "malformed", "answered with a malformed HTTP response", Outcome.FAILED
    PROCESSING_ERROR = "processing_error", "extraction or a pipeline failed on it", Outcome.FAILED
    INTERRUPTED = "interrupted", "the run stopped before its turn", Outcome.FAILED

    # Why a stored page was removed or is stale, where its URL's own reason does not say.
    DELISTED = "delisted", "no sitemap lists it, and no page links to it, any more"
    ALIAS = "alias", "it became an alias of another page"
    MOVED_AWAY = "moved_away", "it redirects for good to a URL that is out of scope"
    HELD_BACK = "held_back", "its removal or new text is held back, as one of too many"
    REMOVAL_WAITS = (
        "removal_waits",
        "it is no longer listed, but this run could not read all that might list it",
    )
    UNCHECKED = "unchecked", "this run's filters leave it out"
    EXCLUDED = "excluded", "it matches exclude"
    FORGOTTEN = "forgotten", "removed by sitecrawl forget"

    # A link check that passed.
    OK = "ok", "it is there"

    # Why a sitemap was not read, or only in part.
    NOT_A_SITEMAP = "not_a_sitemap"
    CUT_OFF = "cut_off"
    EMPTIED = "emptied"
    MAX_DEPTH = "max_depth"
    TOO_MANY_SITEMAPS = "too_many_sitemaps"
    REPEATED = "repeated"
    OWN_RELEASE = "own_release"


REASONS = [reason for reason in Reason if reason.outcome]
INGESTED = [reason for reason in REASONS if reason.outcome is Outcome.INGESTED]
GONE = [Reason.NOT_FOUND, Reason.SOFT_404]  # these count as failed, but do not make a run partial
FAILED = [reason for reason in REASONS if reason.outcome is Outcome.FAILED and reason not in GONE]
CONFIRMED = [Reason.STORED, Reason.UNCHANGED]  # the URL itself answered with its page
OUT_OF_SCOPE = [Reason.HOST, Reason.PATTERN, Reason.SCHEME]
UNREAD_DOCUMENTS = [
    Reason.SCANNED,
    Reason.ENCRYPTED,
    Reason.OVERSIZED,
    Reason.EXPANDS_TOO_FAR,
    Reason.DAMAGED,
]
UNREAD_FILES = [Reason.NOT_TEXT, *UNREAD_DOCUMENTS]
