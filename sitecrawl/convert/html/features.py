"""What the model sees of each block. A feature is a column with one byte for each block."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, repeat
from operator import floordiv, itemgetter, mul

from sitecrawl.convert.html.hints import HINTS
from sitecrawl.convert.html.page import Page

Columns = dict[str, bytes]

_KINDS = {
    "p": 1, "pre": 2, "table": 3, "h1": 4, "h2": 5, "h3": 6, "h4": 7, "h5": 7, "h6": 7,
    "li": 8, "dd": 9, "dt": 9, "td": 10, "figcaption": 11,
}  # fmt: skip
_HEADING_KINDS = range(4, 8)
_ENDINGS = {**dict.fromkeys(".。!！।", 4), **dict.fromkeys("?？؟", 3), **dict.fromkeys(':”"', 2), "…": 1}
GENRES = {
    "article": re.compile("article|posting"),
    "product": re.compile("product(?!.group)"),
    "forum": re.compile("forum|qapage|discourse|thread|topic"),
    "listing": re.compile("collection|itemlist|categor|product.group"),
}
_HAS_BIT = [bytes(code >> bit & 1 for code in range(256)) for bit in range(8)]
_BIT_COUNT = bytes(code.bit_count() for code in range(256))
_ROOTS = bytes(round(4 * size**0.5) for size in range(4000))


def text_tokens(text: str) -> list[str]:
    return text[:100].lower().split()


def describe(page: Page, words: Mapping[str, int]) -> Columns:
    """All the features. `words` holds the learned weight of each common word."""
    columns = _own(page, words) | _hinted(page)
    # Prose is a first guess at the content, against which each block's place is measured.
    rows = zip(page.sizes, columns["linked"], columns["clutter"], columns["repeat"], strict=True)
    columns["prose"] = bytes(
        [size > 80 and linked < 100 and not (clutter or copy) for size, linked, clutter, copy in rows]
    )
    prose = page.running(columns["prose"])
    columns |= _groups(page, columns, prose) | _kin(page, columns) | _place(page, columns, prose)
    for name in "size", "linked", "kind", "words":
        columns[f"previous_{name}"] = b"\0" + columns[name][:-1]
        columns[f"next_{name}"] = columns[name][1:] + b"\0"
    for name, value in _whole(page, columns, prose).items():
        columns[f"page_{name}"] = min(value, 255).to_bytes() * len(page.blocks)
    return columns


def _own(page: Page, words: Mapping[str, int]) -> Columns:
    blocks, texts = page.blocks, page.texts
    counts = Counter(texts)
    first = dict(zip(reversed(texts), reversed(range(len(texts))), strict=True))
    zeros = repeat(0)
    weights = {text: 128 + sum(map(words.get, text_tokens(text), zeros)) for text in counts}
    return {
        "size": _roots(page.sizes),
        "kind": bytes([_KINDS.get(block.box.tag, 0) for block in blocks]),
        "depth": _clamped(page.depths),
        "unnamed": bytes([block.box.names.isspace() for block in blocks]),
        "linked": _clamped([block.linked * 255 // len(block.text) for block in blocks]),
        "controls": bytes([block.controls * 2 > len(block.text) for block in blocks]),
        "ending": bytes([1 if text[-3:] == "..." else _ENDINGS.get(text[-1], 0) for text in texts]),
        "price": bytes([len(text) < 60 and ("$" in text or "€" in text or "£" in text) for text in texts]),
        "copies": _roots(map(counts.__getitem__, texts)),
        "repeat": bytes([first[text] != index for index, text in enumerate(texts)]),
        "words": _clamped([weights[text] for text in texts]),
    }


def _hinted(page: Page) -> Columns:
    halves = bytes([hints & 255 for hints in page.hints]), bytes([hints >> 8 for hints in page.hints])
    columns = {f"in_{name}": halves[bit // 8].translate(_HAS_BIT[bit % 8]) for bit, name in enumerate(HINTS)}
    return columns | {"clutter": halves[1].translate(_BIT_COUNT)}


def _groups(page: Page, columns: Columns, prose: list[int]) -> Columns:
    """Measures of the three smallest groups around each block."""
    groups, before = page.groups, page.size_before

    def totals(running: list[int]) -> list[int]:
        return [running[end] - running[start] for start, end in groups]

    def ratios(tops: list[int], bottoms: list[int]) -> list[int]:
        return list(map(floordiv, tops, bottoms))

    sizes, counts = totals(before), [end - start for start, end in groups]
    images = [0] * (len(before) + 1)
    for _, _, index in page.images:
        images[index + 1] += 64
    measures: dict[str, Sequence[int]] = {
        "share": [size * 255 // page.total for size in sizes],
        "count": _roots(counts),
        "size": _roots(ratios(sizes, counts)),
        "linked": ratios(totals(page.running(columns["linked"])), sizes),
        "words": ratios(totals(page.running(columns["words"])), sizes),
        "prose": [size * 255 // (prose[-1] + 1) for size in totals(prose)],
        "images": _clamped(ratios(totals(list(accumulate(images))), counts)),
    }
    # The share of the page in the smallest group that also holds the page's heading.
    shared: list[int] = []
    for (start, end), above, share in zip(groups, page.group_above, measures["share"], strict=True):
        shared.append(share if start <= page.heading < end else shared[above])
    start, end = page.core(prose)
    found = {
        "with_heading": bytes([shared[group] for group in page.group_of]),
        "in_core": bytes(start) + b"\2" * (end - start) + b"\1" * (len(page.blocks) - end),
    }
    level = page.group_of
    for height in range(3):
        pick = itemgetter(*level, 0)  # the extra index keeps the result a tuple
        found |= {f"group{height}_{name}": bytes(pick(values))[:-1] for name, values in measures.items()}
        level = list(pick(page.group_above)[:-1])
    return found


def _kin(page: Page, columns: Columns) -> Columns:
    sizes = page.kin_totals(page.sizes)
    largest = max(sizes)
    measures: dict[str, Sequence[int]] = {
        "share": [size * 255 // page.total for size in sizes],
        "rank": [size * 255 // largest for size in sizes],
        "count": _roots(Counter(page.kin).values()),
    }
    for name in "linked", "words", "size":
        totals = page.kin_totals(list(map(mul, columns[name], page.sizes)))
        measures[name] = list(map(floordiv, totals, sizes))
    pick = itemgetter(*page.kin, 0)
    return {f"kin_{name}": bytes(pick(values))[:-1] for name, values in measures.items()}


def _place(page: Page, columns: Columns, prose: list[int]) -> Columns:
    # What the last heading before a block says, such as "Related posts", bears on the block.
    section, sections = 128, bytearray()
    for kind, words in zip(columns["kind"], columns["words"], strict=True):
        section = words if kind in _HEADING_KINDS else section
        sections.append(section)
    heading, count, mass = page.heading, len(page.blocks), prose[-1] + 1
    padded = [0] * 6 + prose + prose[-1:] * 6
    nearby = _roots([last - first for first, last in zip(padded, padded[6:], strict=False)])
    return {
        "position": bytes([size * 255 // page.total for size in page.size_before[:-1]]),
        "after_heading": bytes(heading) + _roots(range(1, count - heading + 1)),
        "section_words": bytes(sections),
        "prose_position": bytes([size * 255 // mass for size in prose[:-1]]),
        "prose_since_heading": bytes(heading)
        + _roots([(size - prose[heading]) // 10 for size in prose[heading:-1]]),
        "prose_before": nearby[:count],
        "prose_after": nearby[7:],
    }


def _whole(page: Page, columns: Columns, prose: list[int]) -> dict[str, int]:
    def share(name: str) -> int:
        return sum(compress(page.sizes, columns[name])) * 255 // page.total

    return {
        "size": int(page.total**0.5 / 2),
        "prose": int(prose[-1] ** 0.5 / 2),
        "long": sum([size for size in page.sizes if size > 200]) * 255 // page.total,
        "linked": sum(map(mul, columns["linked"], page.sizes)) // page.total,
        "prices": columns["price"].count(1),
        "kin": max(columns["kin_share"]),
        "articles": [box.tag for box in page.boxes].count("article"),
        **{f"in_{name}": share(f"in_{name}") for name in ("main", "article", "product", "card", "comment")},
        **{f"is_{name}": bool(pattern.search(page.genre)) for name, pattern in GENRES.items()},
    }


def _roots(values: Iterable[int]) -> bytes:
    """Counts and sizes on a square-root scale, to fit a byte."""
    return bytes([_ROOTS[value] if value < 4000 else 255 for value in values])


def _clamped(values: Sequence[int]) -> bytes:
    try:
        return bytes(values)
    except ValueError:
        return bytes([255 if value > 255 else max(value, 0) for value in values])
