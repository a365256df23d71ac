"""The model that rates each block: a lexicon and boosted trees, stored in model.json.

The trees are oblivious: all the nodes on one level ask the same question, so a tree is a table of leaves
indexed by one bit for each level. Each block has a byte in one large integer, which lets a tree rate a whole
page in a few operations that run in C.
"""

import json
import math
import struct
from functools import cache
from operator import sub
from typing import Any

from sitecrawl.convert import MODEL_FILE
from sitecrawl.convert.html.features import Lexicon, compute_features
from sitecrawl.convert.html.outline import Outline
from sitecrawl.errors import SitecrawlError

DEPTH = 8
MAX_SUM = 0xFFFF  # the leaves that a block reaches, one in each tree, must have a sum that fits two bytes


class ModelError(SitecrawlError):
    """The model file was trained for other features than the code computes."""


class Model:
    def __init__(self, data: dict[str, Any]) -> None:
        self._lexicon = Lexicon(**data["lexicon"])
        self._scale: float = data["scale"]
        self._offset: float = data["offset"]
        # A question asks whether a feature is above a limit. One byte answers eight about the same feature.
        self._features: dict[str, list[int]] = data["features"]
        self._answer_tables = [
            (name, _answer_table(limits[start : start + 8]), range(len(limits[start : start + 8])))
            for name, limits in self._features.items()
            for start in range(0, len(limits), 8)
        ]
        self._trees = [(levels, bytes.fromhex(leaves).ljust(256, b"\0")) for *levels, leaves in data["trees"]]

    def chances(self, page: Outline) -> list[float]:
        """For each block, the chance that it is content."""
        columns, count = compute_features(page, self._lexicon), len(page.blocks)
        if differing := columns.keys() ^ self._features.keys():
            raise ModelError(
                f"The extraction model and the code differ in the features {', '.join(sorted(differing))}. "
                "Rebuild the model with benchmarks/train_extractor.py."
            )
        number = int.from_bytes
        # `answers` has an integer for each question, with a byte for each block that is 0 or 1.
        ones = number(b"\1" * count)
        packed = [(number(columns[name].translate(table)), bits) for name, table, bits in self._answer_tables]
        answers = [eight >> bit & ones for eight, bits in packed for bit in bits]
        # A sum of leaves outgrows a byte, so odd and even blocks are summed apart, in two bytes each.
        pairs = (count + 1) // 2
        odd_bytes = number(b"\0\xff" * pairs)
        both = odd = 0
        for (a, b, c, d, e, f, g, h), leaves in self._trees:
            low = answers[a] | answers[b] << 1 | answers[c] << 2 | answers[d] << 3
            high = answers[e] << 4 | answers[f] << 5 | answers[g] << 6 | answers[h] << 7
            values = number((low | high).to_bytes(count).translate(leaves))
            both += values
            odd += values & odd_bytes
        sums = [0] * (2 * pairs)
        sums[0::2] = struct.unpack(f">{pairs}H", ((both - odd) >> 8).to_bytes(2 * pairs))
        sums[1::2] = struct.unpack(f">{pairs}H", odd.to_bytes(2 * pairs))
        return [1 / (1 + math.exp(-total * self._scale - self._offset)) for total in sums[-count:]]


def _answer_table(limits: list[int]) -> bytes:
    """For each value, a byte whose bits tell which of the rising limits it is above."""
    widths = map(sub, [*limits, 255], [-1, *limits])
    return b"".join(bytes([2**passed - 1]) * width for passed, width in enumerate(widths))


@cache
def packaged_model() -> Model:
    return Model(json.loads(MODEL_FILE.read_bytes()))
