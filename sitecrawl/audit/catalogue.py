"""Every kind of finding, the most harmful first, and the words by which `fail_on` and its like name them."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sitecrawl.config import Options
from sitecrawl.config.values import fold, split_ignored, suggestion
from sitecrawl.errors import UsageError


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"


class Kind(NamedTuple):
    severity: Severity
    title: str
    fix: str


SEVERITIES = tuple(Severity)

# For each code, its title and how to fix it.
ERRORS = {
    "robots_blocks_sitemap": (
        "The generated robots.txt forbids URLs of the generated sitemap",
        "Declare the public site's rules in spec.seo.robots.groups before you publish this release.",
    ),
    "sitemap_failed": (
        "Sitemaps that could not be read in full",
        "Make each one answer 200 with a whole sitemap, or take it out of its index and robots.txt.",
    ),
    "sitemap_oversized": (
        "Sitemaps that are too large",
        "Split each into parts of at most 50,000 URLs and 50 MB, and list the parts in a sitemap index.",
    ),
    "empty_release": (
        "No page is left for the generated sitemap",
        "Look at the reasons why the listed URLs were filtered or failed.",
    ),
    "broken": (
        "Listed URLs that are broken",
        "Restore each page, or remove it from the sitemap. If it has moved, list its new URL.",
    ),
    "unreachable": (
        "Listed URLs that gave no answer",
        "Check the host's name, certificate and robots.txt. If it is slow, raise fetch_timeout_seconds.",
    ),
    "forbidden": (
        "Listed URLs that robots.txt forbids",
        "Allow them in robots.txt if they should be found, and otherwise remove them from the sitemap.",
    ),
    "noindex": (
        "Listed pages that are marked noindex",
        "Remove noindex from the robots meta tag or X-Robots-Tag header, or the page from the sitemap.",
    ),
    "invalid_url": (
        "Entries that are not http or https URLs",
        "Write each one in full, starting with https:// or http://, or remove it.",
    ),
    "canonical_broken": (
        "Canonical links to a broken, noindex or forbidden URL",
        "Point each link at a page that answers 200 and may be indexed, such as the page itself.",
    ),
    "canonical_loop": (
        "Canonical links that lead in a circle",
        "Choose one page of each circle, and make all of them name it, that page too.",
    ),
    "broken_link": (
        "Links, images and files that are broken",
        "Correct or remove each link, or restore its target. If every page has it, look in the template.",
    ),
}
WARNINGS = {
    "lost_url": (
        "Former pages that now answer 404",
        "Redirect each to its new home (sitecrawl redirects writes the rules), or let it answer 410.",
    ),
    "broken_anchor": (
        "Links to a place that their page does not have",
        "Correct what follows the #, or give the target's heading its old id as well.",
    ),
    "broken_outside_link": (
        "Links to other sites that are broken",
        "Link to where the content is now, or to an archived copy, or remove the link.",
    ),
    "canonical_suspect": (
        "Canonical links to a page with other content",
        "Make each page name itself. The usual cause is a template with one fixed canonical URL.",
    ),
    "canonical_conflict": (
        "Pages with canonical links that disagree",
        "Keep one. Look for a theme and a plugin that both write the tag, and for a Link header.",
    ),
    "canonical_foreign": (
        "Canonical links to another host or scheme",
        "Correct the link, or remove the page from the sitemap. For a staging site, set public_base_url.",
    ),
    "unreadable": (
        "Listed pages whose content could not be read",
        "Serve the content as HTML of a moderate size, with no challenge or consent wall before it.",
    ),
    "url_too_long": (
        "URLs that are too long for a sitemap",
        "Give each page a URL of at most 2,048 characters.",
    ),
    "sitemap_malformed": (
        "Sitemaps that break the protocol",
        "Each example names its remedy. A stricter reader may drop the entry or the whole file.",
    ),
    "foreign_host": (
        "Listed URLs on another host",
        "Correct the base URL in the sitemap's generator. If the host is yours, add it to allowed_hosts.",
    ),
    "redirected": (
        "Listed URLs that redirect",
        "List the URL at which each redirect ends, and list it once.",
    ),
    "non_canonical": (
        "Listed pages that name another URL as canonical",
        "List the canonical URL in their place.",
    ),
    "duplicate": (
        "Listed pages with the same content as another",
        "List one URL for each page, and make the copies redirect to it or name it as canonical.",
    ),
    "hreflang_broken": (
        "Pages with broken hreflang links",
        "Make every version name itself and all the others, by a code such as de or en-GB and a working URL.",
    ),
    "lastmod_untruthful": (
        "Dates in lastmod that are not true",
        "Give the time at which the content last changed, not that of the build, or leave lastmod out.",
    ),
    "googlebot_noindex": (
        "Pages that are noindex for Googlebot alone",
        "If Google should list them, remove noindex from the googlebot meta tag or X-Robots-Tag header.",
    ),
    "canonical_redirected": (
        "Canonical links to a URL that redirects",
        "Name the URL at which the redirect ends.",
    ),
    "redirect_chain": (
        "URLs that redirect more than once",
        "Make the first redirect lead straight to the last URL.",
    ),
    "missing_title": (
        "Pages without a title",
        "Give each a <title> that says what the page is about. An og:title does not replace it.",
    ),
    "duplicate_title": (
        "Pages with the same title as another",
        "Give each a title of its own, so that people can tell them apart in search results.",
    ),
    "unclear_robots_value": (
        "Declared pages that were perhaps meant to be noindex",
        'Separate the directives with commas, as in "noindex, nofollow".',
    ),
    "url_not_encoded": (
        "Declared URLs that need percent-encoding",
        "Encode spaces, percent signs and brackets in the route or canonicalURL.",
    ),
    "release_warning": ("Other warnings about the release", "Each example names its cause."),
}
NOTICES = {
    "sitemap_cycle": (
        "Sitemap indexes that lead back to themselves",
        "Let an index list only sitemaps of pages.",
    ),
    "not_a_sitemap": (
        "The usual sitemap address answers with something else",
        "Redirect it to the real sitemap, or let it answer 404. Name the real one in robots.txt.",
    ),
    "sitemap_empty": (
        "Sitemaps without entries",
        "Fill them, or take them out of their index and robots.txt.",
    ),
    "unlisted": (
        "Pages that are linked but not listed",
        "List those that should be found. To learn whether the links work, crawl with check_links.",
    ),
    "orphan": (
        "Listed pages that no page links to",
        "Link to each from a related page or a menu. If unlisted pages do that, crawl with follow_links.",
    ),
    "link_redirected": (
        "Links to a URL that redirects",
        "Link to the URL at which the redirect ends.",
    ),
    "missing_description": (
        "Pages without a description",
        'Add a <meta name="description"> that sums the page up. An og:description does not replace it.',
    ),
    "duplicate_description": (
        "Pages with the same description as another",
        "Describe each page by itself. The usual cause is a template that falls back on the site's text.",
    ),
}
KINDS = {
    code: Kind(severity, *texts)
    for severity, kinds in zip(SEVERITIES, (ERRORS, WARNINGS, NOTICES), strict=True)
    for code, texts in kinds.items()
}

# The codes that each word stands for. A severity includes the worse ones.
WORDS = {
    **{code: {code} for code in KINDS},
    **{
        severity.value: {code for code, kind in KINDS.items() if kind.severity in SEVERITIES[: rank + 1]}
        for rank, severity in enumerate(SEVERITIES)
    },
    "any": set(KINDS),
}
FOLDED_WORDS = {fold(word): codes for word, codes in WORDS.items()}
# The findings that are looked for only under an option.
OF_THE_LINK_CHECK = {"broken_link", "lost_url", "broken_anchor", "broken_outside_link"}
OF_THE_SEO_AUDIT = {
    *("googlebot_noindex", "canonical_redirected", "redirect_chain", "link_redirected", "orphan"),
    *("missing_title", "duplicate_title", "missing_description", "duplicate_description"),
}


def codes_named(words: Sequence[str]) -> set[str]:
    return {code for word in words for code in FOLDED_WORDS.get(fold(word), ())}


def check_codes(words: Sequence[str], option: str = "fail_on") -> None:
    """Raise a UsageError for a word that names no finding."""
    for word in words:
        if fold(word) not in FOLDED_WORDS:
            hint = suggestion(word, WORDS) or f"; choose from {', '.join(sorted(WORDS))}"
            raise UsageError(f"{option}: unknown finding {word}{hint}")


def check_options(options: Options) -> None:
    check_codes(options.fail_on)
    check_codes(options.hold_on, "hold_on")
    check_codes([split_ignored(entry)[0] for entry in options.ignore_findings], "ignore_findings")


def with_needed_checks(options: Options) -> Options:
    """Switch on the check of each finding that a gate names by its code, or that gate would always pass."""
    words = {fold(word) for word in (*options.fail_on, *options.hold_on)}
    codes = {code for code in KINDS if fold(code) in words}
    if options.follow_links is True:  # which finds broken links to pages by itself
        codes.discard("broken_link")
    needed = {
        "check_links": options.check_links or bool(codes & OF_THE_LINK_CHECK),
        "check_outside_links": options.check_outside_links or "broken_outside_link" in codes,
        "audit": "seo" if codes & OF_THE_SEO_AUDIT else options.audit,
    }
    changes = {name: value for name, value in needed.items() if value != getattr(options, name)}
    return options.model_copy(update=changes)


def ignored_patterns(options: Options) -> dict[str, list[str]]:
    """The URL patterns that `ignore_findings` gives for each code.

    Here a severity does not include the worse ones, since ignoring notices must not hide errors.
    """
    patterns = defaultdict(list)
    for word, pattern in map(split_ignored, options.ignore_findings):
        for code in codes_named([word]):
            if fold(word) not in SEVERITIES or KINDS[code].severity == fold(word):
                patterns[code].append(pattern)
    return patterns
