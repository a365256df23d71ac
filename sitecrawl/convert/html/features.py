"""What the model sees of each block. A feature is a named column with one byte for each block.

A share runs from 0 to 255, a count or size is on a square-root scale, and a learned weight is centred on 128.
The model was trained on these definitions and their numbers, so it has to be trained again after a change.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, repeat
from operator import floordiv, itemgetter, mul, sub

from sitecrawl.convert.html.blocks import HINTS, Box
from sitecrawl.convert.html.outline import MOST, Outline

PAGE_TYPES = ("article", "collection", "documentation", "forum", "listing", "product", "service")
UNIT = 16  # a weight is a whole number of sixteenths of log-odds
_ZEROS = repeat(0)

Columns = dict[str, bytes]  # for each feature, a byte for each block

# The values of the features `tag` and `ending`. The trees compare with limits, so similar ones are close.
_TAGS = {
    "p": 1, "pre": 2, "table": 3, "h1": 4, "h2": 5, "h3": 6, "h4": 7, "h5": 7, "h6": 7,
    "ul": 8, "ol": 8, "li": 9, "dd": 9, "dt": 9, "td": 10, "figcaption": 11,
}  # fmt: skip
_IS_HEADING = bytes(code in range(4, 8) for code in range(256))
_ENDING_MARKS = {255: ".。!！।", 192: "?？؟", 64: ':”"', 32: "…"}
_ENDINGS = {mark: value for value, marks in _ENDING_MARKS.items() for mark in marks}
GENRES = {
    "article": re.compile("article|posting"),
    "product": re.compile("product(?!.group)"),
    "forum": re.compile("forum|qapage|discourse"),
}
_HAS_HINT = {
    name: bytes(bool(code & HINTS[name]) for code in range(256))
    for name in ("main", "article", "text", "card", "caption")
}
_BIT_COUNT = bytes(code.bit_count() for code in range(256))
_MAX_ROOTED = 4000  # from here on, a byte cannot hold the root
_ROOTS = bytes(round(4 * size**0.5) for size in range(_MAX_ROOTED))
_OPENING_LENGTH = 70  # characters; a block's first words tell most, and cost least
_MIN_PROSE_BYTES, _MAX_PROSE_LINKED = 80, 100  # about a sentence, of which under 40% is links


@dataclass(frozen=True)
class Lexicon:
    """Learned weights of words, which give the trees a first opinion on each block and on the page's type."""

    words: dict[str, int] = field(default_factory=dict)  # in a block's text
    names: dict[str, int] = field(default_factory=dict)  # in the tags and names of the boxes around it
    clues: dict[str, list[int]] = field(default_factory=dict)  # a weight for each of PAGE_TYPES

    def weigh_words(self, page: Outline) -> list[int]:
        """For each block, the total weight of its first words."""
        weigh = self.words.get
        weights = {text: sum(map(weigh, words_of(text), _ZEROS)) for text in set(page.texts)}
        return list(map(weights.__getitem__, page.texts))

    def weigh_names(self, page: Outline) -> list[int]:
        """For each block, the total weight of the words in the names of the boxes around it."""
        weigh = self.names.get
        own = {words: sum(map(weigh, words, _ZEROS)) for words in {box.words for box in page.boxes}}
        sums: dict[Box | None, int] = {}
        for box in minor_boxes(page):
            sums[box] = sums.get(box.parent, 0) + own[box.words]
        return [sums.get(block.box, 0) for block in page.blocks]

    def type_chances(self, page: Outline) -> dict[str, float]:
        rows = [[0] * len(PAGE_TYPES), *map(self.clues.__getitem__, self.clues.keys() & clues_of(page))]
        sums = list(map(sum, zip(*rows, strict=True)))
        odds = [math.exp((each - max(sums)) / UNIT) for each in sums]
        return {name: each / sum(odds) for name, each in zip(PAGE_TYPES, odds, strict=True)}


def words_of(text: str) -> list[str]:
    return text[:_OPENING_LENGTH].lower().split()


def minor_boxes(page: Outline) -> list[Box]:
    """The boxes that hold less than most of the page. The names of the others say nothing about one block."""
    before, most = page.size_before, page.total * MOST
    return [box for box in page.boxes if before[box.end] - before[box.start] < most]


def clues_of(page: Outline) -> frozenset[str]:
    """The clues to a page's type. Every page has the empty clue, whose weights are the types' priors."""
    return page.claims.clues.union([""], *{box.words for box in page.boxes})


def compute_features(page: Outline, lexicon: Lexicon) -> Columns:
    columns = _text_features(page, lexicon) | _markup_features(page, lexicon)
    # Long blocks with few links are a first guess at the content. Other features are measured against it.
    rows = zip(page.sizes, columns["linked"], columns["clutter"], columns["repeat"], strict=True)
    columns["prose"] = bytes(
        [
            size > _MIN_PROSE_BYTES and linked < _MAX_PROSE_LINKED and not (clutter or copy)
            for size, linked, clutter, copy in rows
        ]
    )
    prose = page.cumulative(columns["prose"])
    columns |= _group_features(page, columns, prose) | _record_features(page) | _peer_features(page, columns)
    columns |= _place_features(page, columns, prose)
    columns["previous_tag"] = b"\0" + columns["tag"][:-1]
    for name in "tag", "words":
        columns[f"next_{name}"] = columns[name][1:] + b"\0"
    for name in "article", "product":
        is_claimed = bool(GENRES[name].search(page.claims.genre))
        columns[f"page_claims_{name}"] = bytes([is_claimed]) * len(page.blocks)
    for name, chance in lexicon.type_chances(page).items():
        columns[f"page_is_{name}"] = bytes([int(chance * 255)]) * len(page.blocks)
    return columns


def _text_features(page: Outline, lexicon: Lexicon) -> Columns:
    return {
        "size": _roots(page.sizes),
        "linked": _clamped([block.linked * 255 // len(block.text) for block in page.blocks]),
        "ending": bytes([32 if text[-3:] == "..." else _ENDINGS.get(text[-1], 0) for text in page.texts]),
        "repeat": bytes(page.repeats).replace(b"\1", b"\xff"),
        "words": _clamped([128 + weight for weight in lexicon.weigh_words(page)]),
    }


def _markup_features(page: Outline, lexicon: Lexicon) -> Columns:
    parts, clutter = (bytes([hints >> shift & 255 for hints in page.hints]) for shift in (0, 8))
    weights = lexicon.weigh_names(page)
    mean = sum(map(mul, weights, page.sizes)) // page.total
    return {
        "tag": bytes([_TAGS.get(block.box.tag, 0) for block in page.blocks]),
        "names": _clamped([128 + weight for weight in weights]),
        "names_above_mean": _clamped([128 + weight - mean for weight in weights]),
        "clutter": clutter.translate(_BIT_COUNT),
        **{f"in_{name}": parts.translate(table) for name, table in _HAS_HINT.items()},
    }


def _group_features(page: Outline, columns: Columns, prose: list[int]) -> Columns:
    """Measures of the smallest group around each block, and of its region, which is two groups further up."""

    def totals(sums: list[int]) -> list[int]:
        return [sums[end] - sums[start] for start, end in page.groups]

    sizes, counts = totals(page.size_before), [end - start for start, end in page.groups]
    images = [0] * (len(page.blocks) + 2)
    for _, _, index in page.images:
        images[index + 1] += 64
    measures: dict[str, Sequence[int]] = {
        "share": bytes([size * 255 // page.total for size in sizes]),
        "size": _roots(map(floordiv, sizes, counts)),
        "prose": bytes([size * 255 // (prose[-1] + 1) for size in totals(prose)]),
        "images": _clamped(list(map(floordiv, totals(list(accumulate(images))), counts))),
    }
    for name in "linked", "words", "names":
        measures[name] = bytes(map(floordiv, totals(page.cumulative(columns[name])), sizes))
    start, end = page.core(prose)
    found = {"in_core": bytes(start) + b"\2" * (end - start) + b"\1" * (len(page.blocks) - end)}
    # The share of the page in the smallest group that holds both the block and the heading.
    shared: list[int] = []
    for (start, end), above, share in zip(page.groups, page.group_above, measures["share"], strict=True):
        shared.append(share if start <= page.heading < end else shared[above])
    found |= _per_block({"with_heading": shared}, page.group_of)
    regions = [page.group_above[page.group_above[group]] for group in page.group_of]
    for level, members in ("group", page.group_of), ("region", regions):
        found |= _per_block({f"{level}_{name}": values for name, values in measures.items()}, members)
    return found


def _record_features(page: Outline) -> Columns:
    """Records are three or more sibling groups with one tag and first class, like cards or posts."""
    kinds = [
        (above, box.tag, box.names.partition(" ")[0])
        for above, box in zip(page.group_above, page.group_boxes, strict=True)
    ]
    counts, rows = Counter(kinds), [(0, 0)]
    for kind in kinds[1:]:
        above = kind[0]
        if counts[kind] >= max(3, rows[above][0]):  # of nested records, the most numerous count
            rows.append((counts[kind], page.size_of(page.group_boxes[above]) * 255 // page.total))
        else:
            rows.append(rows[above])
    count, share = zip(*rows, strict=True)
    return _per_block({"records_count": _roots(count), "records_share": share}, page.group_of)


def _peer_features(page: Outline, columns: Columns) -> Columns:
    """Measures of each block's set of peers."""
    sizes, count = page.peer_totals(page.sizes), len(page.blocks)
    largest, counts = max(sizes), Counter(page.peers_of).values()
    last = dict(zip(page.peers_of, range(count), strict=True))
    first = dict(zip(reversed(page.peers_of), reversed(range(count)), strict=True))
    measures: dict[str, Sequence[int]] = {
        "share": [size * 255 // page.total for size in sizes],
        "rank": [size * 255 // largest for size in sizes],
        "count": _roots(counts),
        "size": _roots(map(floordiv, sizes, counts)),
        "span": [(index - first[peers]) * 255 // count for peers, index in last.items()],
        "start": _clamped([64 + first[peers] - page.heading for peers in last]),
    }
    for name in "linked", "words", "repeat", "ending":
        measures[name] = list(map(floordiv, page.peer_totals(map(mul, columns[name], page.sizes)), sizes))
    return _per_block({f"peers_{name}": values for name, values in measures.items()}, page.peers_of)


def _place_features(page: Outline, columns: Columns, prose: list[int]) -> Columns:
    """Measures of where each block lies, relative to the page, its heading and its prose."""
    # What the last heading before a block says, such as "Related posts", bears on the block.
    section, sections = 128, bytearray()
    for is_heading, words in zip(columns["tag"].translate(_IS_HEADING), columns["words"], strict=True):
        section = words if is_heading else section
        sections.append(section)
    heading, count, mass = page.heading, len(page.blocks), prose[-1] + 1
    quoted = (len(text) > 25 and text[:40] in page.claims.description for text in page.texts)
    described = next(compress(range(count), quoted), -1)
    since_heading = _roots([(size - prose[heading]) // 10 for size in prose[heading:-1]])
    return {
        "position": bytes([size * 255 // page.total for size in page.size_before[:-1]]),
        "after_heading": _steps(heading, count),
        "after_description": _steps(described, count) if described >= 0 else b"\1" * count,
        "section_words": bytes(sections),
        "prose_position": bytes([size * 255 // mass for size in prose[:-1]]),
        "prose_since_heading": bytes(heading) + since_heading,
        "prose_after": _roots(map(sub, prose[7:] + prose[-1:] * 6, prose[1:])),
    }


def _per_block(measures: Mapping[str, Sequence[int]], members: list[int]) -> Columns:
    """Give each block the values of the set that it is a member of."""
    if max(members) < 256:  # true of most pages, and bytes.translate is much quicker
        sets = bytes(members)
        return {name: sets.translate(bytes(values[:256]).ljust(256)) for name, values in measures.items()}
    pick = itemgetter(*members)
    return {name: bytes(pick(values)) for name, values in measures.items()}


def _steps(start: int, count: int) -> bytes:
    """For each of `count` blocks, how far it lies past the block at `start`, on the square-root scale."""
    return (bytes(start) + _ROOTS[1 : count - start + 1]).ljust(count, b"\xff")


def _roots(values: Iterable[int]) -> bytes:
    """Put counts or sizes on the square-root scale."""
    return bytes([_ROOTS[value] if value < _MAX_ROOTED else 255 for value in values])


def _clamped(values: Sequence[int]) -> bytes:
    try:
        return bytes(values)
    except ValueError:
        return bytes([255 if value > 255 else max(value, 0) for value in values])
