"""Exit codes, and the errors that are shown to a user as one line."""

import sys
from enum import IntEnum
from importlib.util import find_spec

from sitecrawl.outcomes import Reason


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    PARTIAL = 3
    BUSY = 4
    FINDINGS = 5


REFUSED_OR_FAILED = (Exit.FAILED, Exit.USAGE)  # such a report has a cause, and no results


class SitecrawlError(Exception):
    """The root of the family. The message names the cause and, where there is one, the remedy."""

    exit_code = Exit.FAILED


class UsageError(SitecrawlError):
    """A bad argument or site file. Raised before anything is fetched or written."""

    exit_code = Exit.USAGE


class OptionError(UsageError):
    """One option has a bad value. `source` says where it was given."""

    def __init__(self, source: str, cause: str) -> None:
        super().__init__(f"{source}: {cause}")
        self.source = source
        self.cause = cause


class MissingExtraError(UsageError):
    """An optional part is asked for but not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        remedy = f'run pip install ".[{extra}]" in the checkout'
        # Without a checkout, the extra's own packages are named: "sitecrawl" on PyPI is not this project.
        if packages := " ".join(f'"{package}"' for package in _packages_of(extra)):
            pip, uv = f"{sys.executable} -m pip install", f"uv pip install --python {sys.executable}"
            remedy += f", or anywhere: {pip if find_spec('pip') else uv} {packages}"
        super().__init__(f'{feature} needs the "{extra}" extra: {remedy}')


def _packages_of(extra: str) -> list[str]:
    """Empty if sitecrawl is not installed, as when it runs from an egg."""
    from importlib import metadata  # slow to import

    try:
        requirements = metadata.requires("sitecrawl") or []
    except metadata.PackageNotFoundError:
        return []
    return [each.partition(";")[0].strip() for each in requirements if each.endswith(f'extra == "{extra}"')]


class StoreError(SitecrawlError):
    """The store cannot be reached, read or written."""


class LoginError(SitecrawlError):
    """The site does not accept the login, or no longer does."""


class SiteBusyError(SitecrawlError):
    """Another run holds the site."""

    exit_code = Exit.BUSY


class FetchError(SitecrawlError):
    """One URL gave no usable answer; the run goes on."""

    def __init__(self, reason: Reason, message: str, http_status: int = 0) -> None:
        super().__init__(message)
        self.reason = reason
        self.http_status = http_status


class ConverterLostError(FetchError):
    """The process that was converting a page died."""


class OutOfScopeError(FetchError):
    """A URL redirects to one that the crawl may not request."""


class CertificateError(FetchError):
    """A server's certificate is not trusted."""


class StoppedError(FetchError):
    """The run is stopping, so the work at hand is left for the run that resumes it."""

    def __init__(self, message: str = "the run was stopped") -> None:
        super().__init__(Reason.INTERRUPTED, message)


class SitemapError(FetchError):
    """A file cannot be read as a sitemap."""


class SearchError(SitecrawlError):
    """A search index cannot be reached, or refuses a request as a whole."""


class ReleaseError(SitecrawlError):
    """A release is missing, damaged or not fit to be promoted."""


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, SitecrawlError | OSError) else f"internal error: {error!r}"
