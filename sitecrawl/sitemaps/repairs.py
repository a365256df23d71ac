"""What can be wrong with a sitemap, and the record of what was wrong with one."""

from typing import NamedTuple

MAX_EXAMPLE_LENGTH = 200

# By code: what is wrong, and how to mend it.
REPAIRS: dict[str, tuple[str, str]] = {
    # The file
    "wrong_content_type": (
        "The Content-Type header does not fit the sitemap's format.",
        "Serve XML as application/xml and a list as text/plain.",
    ),
    "compressed_twice": (
        "The file is gzipped more than once.",
        "Stop the server from compressing files that end in .gz.",
    ),
    "damaged_gzip": (
        "The gzip data is cut off or corrupt, so entries may be missing.",
        "Compress the file again, and publish it only when it is whole.",
    ),
    "not_utf8": ("The file is not in UTF-8, which the protocol requires.", "Save it as UTF-8."),
    "wrong_encoding": (
        "An address holds bytes that do not fit the file's encoding, so it may name another page.",
        "Save the file as UTF-8 and declare it so.",
    ),
    "too_many_entries": (
        "The file has more than the 50,000 entries that search engines read.",
        "Split it, and list the parts in a sitemap index.",
    ),
    "cut_off": (
        "The file ends early, so entries may be missing.",
        "Look for a time or memory limit in the program that writes it.",
    ),
    "abandoned": (
        "Reading stopped after 200,000 tags or lines in a row that held no entry.",
        "Remove whatever is not an entry.",
    ),
    # Markup
    "junk_before_xml": (
        "Blank lines or other output come before the XML.",
        "Make the XML declaration the first thing in the file.",
    ),
    "junk_after_xml": ("Other output follows the XML.", "End the file with the root element's closing tag."),
    "several_documents": (
        "The file holds more than one XML document.",
        "Put all entries under one root element, or use a sitemap index.",
    ),
    "doctype": (
        "The file has a DOCTYPE, which was ignored.",
        "Remove it, and write out any entities that it declares.",
    ),
    "wrong_root": (
        "The entries are not inside <urlset> or <sitemapindex>.",
        "Put <url> entries in <urlset> and <sitemap> entries in <sitemapindex>.",
    ),
    "wrong_namespace": (
        "The sitemap namespace is missing or misspelt.",
        'Give the root element xmlns="http://www.sitemaps.org/schemas/sitemap/0.9".',
    ),
    "tag_case": ("Element names are not in lower case.", "Write them in lower case."),
    "malformed_xml": (
        "A tag is unclosed, unmatched or broken.",
        "Write the file with an XML library, or check it with xmllint.",
    ),
    "unescaped_ampersand": ("An ampersand is not escaped.", "Write & as &amp;."),
    "html_entity": (
        "An HTML entity is used that XML does not define.",
        "Write the character itself, percent-encoded if it is in a URL.",
    ),
    "unexpanded_entity": (
        "A value depends on an entity from the DOCTYPE, and entities are never expanded.",
        "Write the value out in full.",
    ),
    "control_character": ("A value holds a control character.", "Remove it."),
    "stray_content": (
        "Text or an element that is no entry lies among the entries.",
        "Remove it, or make it an entry.",
    ),
    # Entries
    "listed_sitemap": (
        "A page is named like a sitemap. If it is one, what it lists was not read.",
        "List sitemaps in a sitemap index.",
    ),
    "misplaced_entry": (
        "A <sitemap> entry is in a URL set, or a <url> entry is in an index.",
        "List pages and sitemaps in separate files.",
    ),
    "misplaced_location": (
        "An address is not in a <loc> of its own inside <url> or <sitemap>.",
        "Give each address its own entry with exactly one <loc>.",
    ),
    "missing_location": ("An entry has no address.", "Give it one, or remove it."),
    "oversized_entry": (
        "An entry or line is too large or too deeply nested, and only part of it was read.",
        "Shorten it.",
    ),
    "extra_text": (
        "A text sitemap holds headings, comments or columns besides its URLs.",
        "Write one URL on each line and nothing else.",
    ),
    # Values
    "padded_location": (
        "An address has spaces, line breaks or quotes around it.",
        "Write the address with nothing around it.",
    ),
    "relative_location": (
        "An address lacks its scheme or host.",
        "Write it in full, starting with https:// or http://.",
    ),
    "unencoded_location": (
        "An address holds spaces or other characters that a URL cannot.",
        "Percent-encode them.",
    ),
    "double_escaped": (
        "An address has &amp; where its query needs &.",
        "Escape each address once in XML, and not at all in CDATA or a text list.",
    ),
    "invalid_location": ("An address is not a valid http or https URL.", "Correct it, or remove the entry."),
    "long_location": ("An address is longer than 2,048 characters.", "Shorten it."),
    "date_format": (
        "A date is not in W3C Datetime form.",
        "Write 2024-01-31, or 2024-01-31T09:30:00Z with a time zone.",
    ),
    "ambiguous_date": (
        "A date could be read in more than one way, and was ignored.",
        "Write the year first and the zone as a number, as in 2024-01-31T09:30:00+05:30.",
    ),
    "invalid_date": (
        "A date cannot be read, and was ignored.",
        "Write a real date such as 2024-01-31, or leave it out.",
    ),
    "priority_format": ("A priority is written with a comma or as a percentage.", "Write it as in 0.8."),
    "invalid_priority": (
        "A priority is not a number from 0 to 1, and was ignored.",
        "Write a number such as 0.8, or leave it out.",
    ),
    "changefreq_case": ("A change frequency is not in lower case.", "Write it in lower case."),
    "invalid_changefreq": (
        "A change frequency is not one of the protocol's, and was ignored.",
        "Use always, hourly, daily, weekly, monthly, yearly or never.",
    ),
}


class Repair(NamedTuple):
    count: int  # type: ignore[assignment]  # hides tuple.count, which nobody needs here
    example: str


class RepairLog:
    """Counts faults by their code in REPAIRS, and keeps the first example of each."""

    def __init__(self) -> None:
        self.complete = True
        self._counts: dict[str, int] = {}
        self._examples: dict[str, str] = {}

    def note(self, code: str, example: str) -> None:
        if code in self._counts:
            self._counts[code] += 1
        else:
            self._counts[code] = 1
            self._examples[code] = visible(example[:MAX_EXAMPLE_LENGTH])

    def note_loss(self, code: str, example: str) -> None:
        """Note a fault that may have cost an entry."""
        self.complete = False
        self.note(code, example)

    def repairs(self) -> dict[str, Repair]:
        return {code: Repair(count, self._examples[code]) for code, count in self._counts.items()}


def describe_repair(code: str, count: int, example: str) -> str:
    fault = "It lists itself or an index above it." if code == "sitemap_cycle" else REPAIRS[code][0]
    return f"{fault} ({'once' if count == 1 else f'{count} times'}, as in {example})"


def visible(text: str) -> str:
    """Text that is safe in a terminal or a database: what cannot be printed is spelt as an escape."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
