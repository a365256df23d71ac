"""What the model sees of each block. A feature is a named column with one byte for each block.

A share runs from 0 to 255, a count or size is on a square-root scale, and a learned weight is centred on 128.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress
from operator import floordiv, itemgetter, mul, sub

from sitecrawl.convert.html.hints import HINTS
from sitecrawl.convert.html.lexicon import Lexicon
from sitecrawl.convert.html.outline import Outline

Columns = dict[str, bytes]

_TAGS = {
    "p": 1, "pre": 2, "table": 3, "h1": 4, "h2": 5, "h3": 6, "h4": 7, "h5": 7, "h6": 7,
    "ul": 8, "ol": 8, "li": 9, "dd": 9, "dt": 9, "td": 10, "figcaption": 11,
}  # fmt: skip
_IS_HEADING = bytes(code in range(4, 8) for code in range(256))
_ENDINGS = {
    **dict.fromkeys(".。!！।", 255),
    **dict.fromkeys("?？؟", 192),
    **dict.fromkeys(':”"', 64),
    "…": 32,
}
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
_ROOTS = bytes(round(4 * size**0.5) for size in range(4000))


def describe(page: Outline, lexicon: Lexicon) -> Columns:
    columns = _text(page, lexicon) | _markup(page, lexicon)
    # Prose is a first guess at the content, against which each block's place is measured.
    rows = zip(page.sizes, columns["linked"], columns["clutter"], columns["repeat"], strict=True)
    columns["prose"] = bytes(
        [size > 80 and linked < 100 and not (clutter or copy) for size, linked, clutter, copy in rows]
    )
    prose = page.running(columns["prose"])
    columns |= _groups(page, columns, prose) | _records(page) | _peers(page, columns)
    columns |= _place(page, columns, prose)
    columns["previous_tag"] = b"\0" + columns["tag"][:-1]
    for name in "tag", "words":
        columns[f"next_{name}"] = columns[name][1:] + b"\0"
    for name in "article", "product":
        is_claimed = bool(GENRES[name].search(page.claims.genre))
        columns[f"page_claims_{name}"] = bytes([is_claimed]) * len(page.blocks)
    for name, chance in lexicon.type_chances(page).items():
        columns[f"page_is_{name}"] = bytes([int(chance * 255)]) * len(page.blocks)
    return columns


def _text(page: Outline, lexicon: Lexicon) -> Columns:
    return {
        "size": _roots(page.sizes),
        "linked": _clamped([block.linked * 255 // len(block.text) for block in page.blocks]),
        "ending": bytes([32 if text[-3:] == "..." else _ENDINGS.get(text[-1], 0) for text in page.texts]),
        "repeat": bytes(page.repeats).replace(b"\1", b"\xff"),
        "words": _clamped([128 + weight for weight in lexicon.weigh_words(page)]),
    }


def _markup(page: Outline, lexicon: Lexicon) -> Columns:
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


def _groups(page: Outline, columns: Columns, prose: list[int]) -> Columns:
    """Measures of the smallest group around each block, and of its region, which is two groups further up."""

    def totals(running: list[int]) -> list[int]:
        return [running[end] - running[start] for start, end in page.groups]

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
        measures[name] = bytes(map(floordiv, totals(page.running(columns[name])), sizes))
    start, end = page.core(prose)
    found = {"in_core": bytes(start) + b"\2" * (end - start) + b"\1" * (len(page.blocks) - end)}
    # The share of the page in the smallest group that holds both the block and the heading.
    shared: list[int] = []
    for (start, end), above, share in zip(page.groups, page.group_above, measures["share"], strict=True):
        shared.append(share if start <= page.heading < end else shared[above])
    found |= _spread({"with_heading": shared}, page.group_of)
    regions = [page.group_above[page.group_above[group]] for group in page.group_of]
    for level, members in ("group", page.group_of), ("region", regions):
        found |= _spread({f"{level}_{name}": values for name, values in measures.items()}, members)
    return found


def _records(page: Outline) -> Columns:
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
    return _spread({"records_count": _roots(count), "records_share": share}, page.group_of)


def _peers(page: Outline, columns: Columns) -> Columns:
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
    return _spread({f"peers_{name}": values for name, values in measures.items()}, page.peers_of)


def _place(page: Outline, columns: Columns, prose: list[int]) -> Columns:
    # What the last heading before a block says, such as "Related posts", bears on the block.
    section, sections = 128, bytearray()
    for is_heading, words in zip(columns["tag"].translate(_IS_HEADING), columns["words"], strict=True):
        section = words if is_heading else section
        sections.append(section)
    heading, count, mass = page.heading, len(page.blocks), prose[-1] + 1
    quoted = (len(text) > 25 and text[:40] in page.claims.description for text in page.texts)
    described = next(compress(range(count), quoted), -1)
    return {
        "position": bytes([size * 255 // page.total for size in page.size_before[:-1]]),
        "after_heading": _steps(heading, count),
        "after_description": _steps(described, count) if described >= 0 else b"\1" * count,
        "section_words": bytes(sections),
        "prose_position": bytes([size * 255 // mass for size in prose[:-1]]),
        "prose_since_heading": bytes(heading)
        + _roots([(size - prose[heading]) // 10 for size in prose[heading:-1]]),
        "prose_after": _roots(map(sub, prose[7:] + prose[-1:] * 6, prose[1:])),
    }


def _spread(measures: Mapping[str, Sequence[int]], members: list[int]) -> Columns:
    """Give each block the values of the set that it is a member of."""
    if max(members) < 256:  # usual, and much quicker
        sets = bytes(members)
        return {name: sets.translate(bytes(values[:256]).ljust(256)) for name, values in measures.items()}
    pick = itemgetter(*members)
    return {name: bytes(pick(values)) for name, values in measures.items()}


def _steps(start: int, count: int) -> bytes:
    """How many blocks each lies past `start`."""
    return (bytes(start) + _ROOTS[1 : count - start + 1]).ljust(count, b"\xff")


def _roots(values: Iterable[int]) -> bytes:
    return bytes([_ROOTS[value] if value < 4000 else 255 for value in values])


def _clamped(values: Sequence[int]) -> bytes:
    try:
        return bytes(values)
    except ValueError:
        return bytes([255 if value > 255 else max(value, 0) for value in values])
