"""Train the model that tells content from boilerplate, or cross-validate it by site.

    pip install catboost scikit-learn markdown-it-py
    python benchmarks/train_extractor.py dev.jsonl.gz articles.jsonl.gz [--cross-validate]

extraction_data.py describes and credits the data. Training rewrites sitecrawl/convert/html/model.json.
"""

import argparse
import json
import tempfile
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from catboost import CatBoostClassifier
from extraction_data import Sample, print_scores, read_samples, words
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from sitecrawl.convert.html import model
from sitecrawl.convert.html.dom import body_of, parse
from sitecrawl.convert.html.extraction import extract_with
from sitecrawl.convert.html.features import describe, text_tokens
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.main_content import prepare
from sitecrawl.convert.html.page import Page
from sitecrawl.convert.html.pruning import read_page

FOLDS = 5
ROWS = 90_000  # about as many blocks are drawn, by weight, to fit the trees
SHINGLE = 4
TREES = {
    "iterations": 300, "depth": model.DEPTH, "learning_rate": 0.1, "l2_leaf_reg": 5, "rsm": 0.2,
    "random_strength": 3, "border_count": 16, "leaf_estimation_iterations": 1, "random_seed": 0,
    "loss_function": "CrossEntropy", "thread_count": 1, "verbose": False, "allow_writing_files": False,
}  # fmt: skip
CREDIT = (
    "Trained on WCXB 1.0 (Murrough Foley, CC BY 4.0) and the article extraction benchmark "
    "(Scrapinghub, MIT). Rebuilt by benchmarks/train_extractor.py."
)


@dataclass
class Example:
    site: int
    page: Page
    labels: np.ndarray
    weights: np.ndarray


def site_of(url: str) -> int:
    """A number for the registered domain, so that a site never lies on both sides of a split."""
    labels = (urlsplit(url).hostname or "").split(".")
    has_long_suffix = len(labels) > 2 and labels[-2] in ("ac", "co", "com", "gov", "org")
    return zlib.crc32(".".join(labels[-3 if has_long_suffix else -2 :]).encode())


class Truth:
    """The labelled text. Each of its words can be claimed by one block."""

    def __init__(self, text: str) -> None:
        self.words: list[str | None] = list(words(text))
        self.lines = {tuple(words(line)) for line in text.splitlines()}
        self.places = defaultdict(list)
        for length in range(1, SHINGLE + 1):
            for start in range(len(self.words) - length + 1):
                self.places[tuple(self.words[start : start + length])].append(start)

    def claim(self, block: list[str]) -> float:
        """Claim the runs of words in common with the block, and return their share of it."""
        least, at, claimed = min(SHINGLE, len(block)), 0, {}
        while at + least <= len(block):
            starts = self.places.get(tuple(block[at : at + least]), [])[:50]
            runs = [(self._run(start, block, at), start) for start in starts]
            length, start = max(runs, key=lambda run: run[0], default=(0, 0))
            if length >= least:
                for place in range(start, start + length):
                    claimed[place], self.words[place] = self.words[place], None
            at += length if length >= least else 1
        if len(claimed) < 0.3 * len(block):  # a chance overlap
            for place, word in claimed.items():
                self.words[place] = word
        return len(claimed) / len(block)

    def _run(self, start: int, block: list[str], at: int) -> int:
        length, most = 0, min(len(block) - at, len(self.words) - start)
        while length < most and self.words[start + length] == block[at + length]:
            length += 1
        return length


def label(blocks: list[list[str]], truth: Truth) -> np.ndarray:
    """Long blocks claim first. Of short ones with the same words, the one nearest to content wins."""
    labels, sizes = np.zeros(len(blocks)), np.array([len(block) for block in blocks])
    copies = Counter(map(tuple, blocks))
    is_long = [len(block) >= (8 if copies[tuple(block)] == 1 else 20) for block in blocks]
    for index in sorted(np.flatnonzero(is_long), key=lambda index: -sizes[index]):
        labels[index] = truth.claim(blocks[index])
    near = np.convolve(labels * np.minimum(sizes, 30), 1 / (1 + np.abs(np.arange(-15, 16))))[15:-15]
    for index in np.lexsort((-near, -sizes)):
        block = blocks[index]
        if block and not is_long[index] and (len(block) > 2 or near[index] or tuple(block) in truth.lines):
            labels[index] = truth.claim(block)
    return labels


def example_of(sample: Sample) -> Example | None:
    document = parse(sample.html)
    head, body = Head(document, sample.url), body_of(document)
    prepare(body, head)
    page = read_page(body, head)
    blocks = [words(text) for text in page.texts] if page else []
    if not page or not any(blocks) or not sample.text.strip():
        return None
    sizes = np.array([len(block) for block in blocks])
    # A block weighs about what it can change in its page's F1, flattened so that short ones count too.
    stakes = np.minimum(sizes / (len(words(sample.text)) + sizes.sum() / 10 + 100), 0.15)
    weights = stakes**0.7 / (stakes**0.7).sum() * min(stakes.sum(), 1.5) ** 0.5
    return Example(site_of(sample.url), page, label(blocks, Truth(sample.text)), weights)


def fit_words(examples: list[Example]) -> dict[str, int]:
    """Weigh the words that many sites use by how much they speak for content."""
    used = {
        (each.site, token) for each in examples for text in each.page.texts for token in text_tokens(text)
    }
    common = sorted(token for token, sites in Counter(token for _, token in used).items() if sites >= 12)
    texts = [text for each in examples for text in each.page.texts]
    counts = CountVectorizer(analyzer=text_tokens, vocabulary=common).transform(texts)
    labels, weights = _targets(examples)
    fitted = LogisticRegression(C=3, tol=1e-3).fit(counts, labels > 0.5, sample_weight=weights)
    rounded = {token: round(16 * weight) for token, weight in zip(common, fitted.coef_[0], strict=True)}
    return {token: weight for token, weight in rounded.items() if weight}


def train(examples: list[Example]) -> dict:
    # The trees must see word weights as they work on unseen sites, and as they fail in an unseen language.
    parts = [fit_words([each for each in examples if each.site // FOLDS % 4 != part]) for part in range(4)]
    described = [
        describe(each.page, parts[each.site // FOLDS % 4] if index % 8 else {})
        for index, each in enumerate(examples)
    ]
    names = list(described[0])
    table = np.array(
        [np.frombuffer(b"".join(page[name] for page in described), np.uint8) for name in names]
    ).T
    labels, weights = _targets(examples)
    odds = np.minimum(1, weights / weights.sum() * ROWS)
    drawn = np.random.default_rng(0).random(len(odds)) < odds
    weights = weights[drawn] / odds[drawn]
    fitted = CatBoostClassifier(**TREES).fit(
        table[drawn], labels[drawn], sample_weight=weights / weights.mean()
    )
    return {"credit": CREDIT, **export(fitted, names), "words": fit_words(examples)}


def export(fitted: CatBoostClassifier, names: list[str]) -> dict:
    """Write the trees as sitecrawl.convert.html.model reads them, with each leaf rounded to a byte."""
    with tempfile.TemporaryDirectory() as folder:
        fitted.save_model(f"{folder}/trees.json", format="json")
        trees = json.loads(Path(folder, "trees.json").read_text())["oblivious_trees"]
    ranges = [np.ptp(tree["leaf_values"]) for tree in trees]
    scale = max(max(ranges) / 255, sum(ranges) / (model.MAX_SUM - len(trees)))
    questions: dict[tuple[str, int], int] = {}
    written = []
    for tree in trees:
        asked = [(names[split["float_feature_index"]], int(split["border"])) for split in tree["splits"]]
        asked += [(names[0], 255)] * (model.DEPTH - len(asked))  # never true
        leaves = np.round((np.array(tree["leaf_values"]) - min(tree["leaf_values"])) / scale).astype(np.uint8)
        written.append(
            [*(questions.setdefault(each, len(questions)) for each in asked), leaves.tobytes().hex()]
        )
    offset = fitted.get_scale_and_bias()[1] + sum(min(tree["leaf_values"]) for tree in trees)
    return {"scale": scale, "offset": offset, "questions": list(questions), "trees": written}


def _targets(examples: list[Example]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([each.labels for each in examples]), np.concatenate(
        [each.weights for each in examples]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="print scores and write no model")
    options = parser.parse_args()
    samples = [sample for path in options.data for sample in read_samples(path)]
    examples = list(filter(None, map(example_of, samples)))
    if not options.cross_validate:
        text = json.dumps(train(examples), separators=(",", ":"))
        Path(model.__file__).with_suffix(".json").write_text(text + "\n")
        return
    models = [
        model.Model(train([each for each in examples if each.site % FOLDS != fold])) for fold in range(FOLDS)
    ]
    outputs = [
        extract_with(models[site_of(each.url) % FOLDS], each.html, each.url).markdown for each in samples
    ]
    print_scores(samples, outputs)


if __name__ == "__main__":
    main()
