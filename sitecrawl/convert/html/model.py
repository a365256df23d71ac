"""The learned judge of blocks: word weights and boosted trees, stored in model.json.

The trees are oblivious: all the nodes on one level ask the same question, so a tree is a table of leaves
indexed by one bit for each level. Each block has a byte in one large integer, which lets a tree judge a whole
page in a few operations that run in C.
"""

import hashlib
import json
import math
import struct
from functools import cache
from importlib import resources
from typing import Any

from sitecrawl.convert.html.features import describe
from sitecrawl.convert.html.page import Page

DEPTH = 6
MAX_SUM = 0xFFFF  # of one leaf from each tree
_FILE = resources.files("sitecrawl.convert.html") / "model.json"


class Model:
    def __init__(self, data: dict[str, Any]) -> None:
        self._words: dict[str, int] = data["words"]
        self._scale: float = data["scale"]
        self._offset: float = data["offset"]
        self._questions = [
            (name, bytes(limit + 1) + b"\1" * (255 - limit)) for name, limit in data["questions"]
        ]
        self._trees = [(levels, bytes.fromhex(leaves).ljust(256, b"\0")) for *levels, leaves in data["trees"]]

    def chances(self, page: Page) -> list[float]:
        """For each block, the chance that it is content."""
        columns, count = describe(page, self._words), len(page.blocks)
        number = int.from_bytes
        answers = [number(columns[name].translate(table)) for name, table in self._questions]
        # A sum of leaves outgrows a byte, so odd and even blocks are summed apart, in two bytes each.
        pairs = (count + 1) // 2
        odd_bytes = number(b"\0\xff" * pairs)
        both = odd = 0
        for (a, b, c, d, e, f), leaves in self._trees:
            index = answers[a] | answers[b] << 1 | answers[c] << 2 | answers[d] << 3 | answers[e] << 4
            values = number((index | answers[f] << 5).to_bytes(count).translate(leaves))
            both += values
            odd += values & odd_bytes
        sums = [0] * (2 * pairs)
        sums[0::2] = struct.unpack(f">{pairs}H", ((both - odd) >> 8).to_bytes(2 * pairs))
        sums[1::2] = struct.unpack(f">{pairs}H", odd.to_bytes(2 * pairs))
        return [1 / (1 + math.exp(-total * self._scale - self._offset)) for total in sums[-count:]]


@cache
def packaged_model() -> Model:
    return Model(json.loads(_FILE.read_bytes()))


@cache
def model_hash() -> str:
    """Names the packaged model, so that pages are extracted again when it changes."""
    return hashlib.sha256(_FILE.read_bytes().strip()).hexdigest()[:16]
