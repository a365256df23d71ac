"""Train the model that tells content from boilerplate, or cross-validate it by site.

    python benchmarks/train_extractor.py WCXB ARTICLES [--cross-validate]

WCXB and ARTICLES are checkouts of the two data sets; docs/extraction-model.md has the steps.
Training rewrites sitecrawl/convert/html/model.json.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from catboost import CatBoostClassifier, Pool
from extraction_data import print_scores, read_samples
from extraction_labels import Example, example_of, site_of
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from sitecrawl.convert.html import extract, model, selection
from sitecrawl.convert.html.features import (
    PAGE_TYPES,
    UNIT,
    Lexicon,
    clues_of,
    compute_features,
    minor_boxes,
    words_of,
)

FOLDS = 5
ROWS = 90_000  # about as many blocks are drawn, by weight, to fit the trees
PARTS = 4  # of the sites, each described with a lexicon that was fitted to the others
MIN_SITES = 12  # only a word that several sites use can say something about another site
WORDLESS_EVERY = 8  # one page in so many is described as if its language were unknown
TREES = {
    "iterations": 240, "depth": model.DEPTH, "learning_rate": 0.08, "l2_leaf_reg": 5, "rsm": 0.2,
    "random_strength": 3, "border_count": 8, "leaf_estimation_iterations": 1, "random_seed": 0,
    "loss_function": "CrossEntropy", "thread_count": 1, "verbose": False, "allow_writing_files": False,
}  # fmt: skip
CREDIT = (
    "Trained on WCXB 1.0 (Murrough Foley, CC BY 4.0) and the article extraction benchmark "
    "(Scrapinghub, MIT). Rebuilt by benchmarks/train_extractor.py."
)


class Bags:
    """Rows of words, counted."""

    def __init__(self, rows: list[list[str]], sites: np.ndarray) -> None:
        used = {(site, word) for site, row in zip(sites.tolist(), rows, strict=True) for word in row}
        counts = Counter(word for _, word in used)
        self.words = sorted(word for word, count in counts.items() if count >= MIN_SITES)
        self.counts = CountVectorizer(analyzer=list, vocabulary=self.words).transform(rows)

    def fit(self, labels: np.ndarray, weights: np.ndarray, trust: float) -> dict[str, list[int]]:
        """The weights of each word: one for two classes, or else one for each class."""
        used = weights > 0
        fitted = LogisticRegression(C=trust, tol=1e-3, fit_intercept="" not in self.words)
        fitted.fit(self.counts[used], labels[used], sample_weight=weights[used])
        rounded = np.round(fitted.coef_.T * UNIT).astype(int).tolist()
        return {word: row for word, row in zip(self.words, rounded, strict=True) if any(row)}


def names_around(example: Example) -> list[list[str]]:
    names = {}
    for box in minor_boxes(example.page):
        names[box] = [*names.get(box.parent, ()), *box.words]
    return [names.get(block.box, []) for block in example.page.blocks]


def fit_lexicons(examples: list[Example], drawn: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> list:
    """A lexicon that has not seen each part of the sites, and then one that has seen them all."""
    page_sites = np.array([each.site for each in examples])
    sites = np.repeat(page_sites, [len(each.labels) for each in examples])[drawn]
    texts = compress((text for each in examples for text in each.page.texts), drawn)
    words = Bags(list(map(words_of, texts)), sites)
    names = Bags(list(compress((row for each in examples for row in names_around(each)), drawn)), sites)
    clues = Bags([list(clues_of(each.page)) for each in examples], page_sites)
    types = np.array([PAGE_TYPES.index(each.type) for each in examples])
    lexicons = []
    for part in range(PARTS + 1):
        seen = weights * (part_of(sites) != part)
        lexicons.append(
            Lexicon(
                {word: weight for word, (weight,) in words.fit(labels > 0.5, seen, 3).items()},
                {name: weight for name, (weight,) in names.fit(labels > 0.5, seen, 1).items()},
                clues.fit(types, 1.0 * (part_of(page_sites) != part), 0.1),
            )
        )
    return lexicons


def part_of(site):
    return site // FOLDS % PARTS


def tabulate(examples: list[Example]) -> tuple[Lexicon, list[str], Pool]:
    """The lexicon, the names of the features, and the rows to fit the trees to."""
    labels = np.concatenate([each.labels for each in examples])
    weights = np.concatenate([each.weights for each in examples])
    odds = np.minimum(1, weights / weights.sum() * ROWS)
    drawn = np.random.default_rng(0).random(len(odds)) < odds
    labels, weights = labels[drawn], weights[drawn] / odds[drawn]
    # The trees must see a lexicon as it works on unseen sites, and as its words fail in an unseen language.
    *unseen, lexicon = fit_lexicons(examples, drawn, labels, weights)
    wordless = [replace(each, words={}) for each in unseen]
    pages = [
        compute_features(each.page, (unseen if index % WORDLESS_EVERY else wordless)[part_of(each.site)])
        for index, each in enumerate(examples)
    ]
    columns = [np.frombuffer(b"".join(page[name] for page in pages), np.uint8)[drawn] for name in pages[0]]
    return lexicon, list(pages[0]), Pool(np.array(columns).T, labels, weight=weights / weights.mean())


def train(examples: list[Example]) -> dict:
    lexicon, names, rows = tabulate(examples)
    fitted = CatBoostClassifier(**TREES).fit(rows)
    return {"credit": CREDIT, **export(fitted, names), "lexicon": asdict(lexicon)}


def export(fitted: CatBoostClassifier, names: list[str]) -> dict:
    """Write the trees as sitecrawl.convert.html.model reads them, with each leaf rounded to a byte."""
    with tempfile.TemporaryDirectory() as folder:
        fitted.save_model(f"{folder}/trees.json", format="json")
        trees = json.loads(Path(folder, "trees.json").read_text())["oblivious_trees"]
    ranges = [np.ptp(tree["leaf_values"]) for tree in trees]
    scale = max(max(ranges) / 255, sum(ranges) / (model.MAX_SUM - len(trees)))
    asked = [
        [(split["float_feature_index"], int(split["border"])) for split in tree["splits"]] for tree in trees
    ]
    asked = [levels + [(0, 255)] * (model.DEPTH - len(levels)) for levels in asked]  # which is never true
    questions = sorted({question for levels in asked for question in levels})
    written = []
    for levels, tree in zip(asked, trees, strict=True):
        leaves = np.round((np.array(tree["leaf_values"]) - min(tree["leaf_values"])) / scale).astype(np.uint8)
        written.append([*map(questions.index, levels), leaves.tobytes().hex()])
    return {
        "scale": scale,
        "offset": fitted.get_scale_and_bias()[1] + sum(min(tree["leaf_values"]) for tree in trees),
        "features": {name: [limit for at, limit in questions if names[at] == name] for name in names},
        "trees": written,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="print scores and write no model")
    options = parser.parse_args()
    samples = [sample for path in options.data for sample in read_samples(path)]
    samples.sort(key=lambda sample: sample.id)  # the same model, however the pages were packed
    examples = list(filter(None, map(example_of, samples)))
    if not options.cross_validate:
        text = json.dumps(train(examples), separators=(",", ":"))
        Path(model.__file__).with_suffix(".json").write_text(text + "\n")
        return
    outputs = {}
    for fold in range(FOLDS):
        trained = model.Model(train([each for each in examples if each.site % FOLDS != fold]))
        with patch.object(selection, "packaged_model", return_value=trained):
            for each in samples:
                if site_of(each.url) % FOLDS == fold:
                    outputs[each] = extract(each.html, each.url).markdown
    print_scores(samples, [outputs[each] for each in samples])


if __name__ == "__main__":
    main()
