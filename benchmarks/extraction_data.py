"""Labelled pages and their scorer, shared by the extraction benchmarks and the training command.

The pages come from two public sets, each read from a checkout of its repository:

- WCXB 1.0, development split. Copyright 2026 Murrough Foley, CC BY 4.0.
  https://github.com/Murrough-Foley/web-content-extraction-benchmark
- The article extraction benchmark. Copyright 2020 Scrapinghub, MIT licence.
  https://github.com/scrapinghub/article-extraction-benchmark

A file of gzipped JSON lines with `id`, `url`, `html`, `text` (the labelled content) and `type` works too.
"""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from markdown_it import MarkdownIt

RENDERER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
WCXB_PAGES = Path(__file__).with_name("wcxb_pages.txt")


@dataclass(frozen=True)
class Sample:
    source: str
    id: str
    url: str
    html: str
    text: str
    type: str


def is_labelled(path: Path) -> bool:
    return path.is_file() or (path / "dev/ground-truth").is_dir() or (path / "ground-truth.json").is_file()


def read_samples(path: Path) -> list[Sample]:
    if not is_labelled(path):
        raise SystemExit(f"{path} is neither a checkout of a known data set nor a file of labelled pages.")
    if path.is_dir():
        return list(_wcxb(path / "dev") if (path / "dev").is_dir() else _articles(path))
    rows = map(json.loads, _unzipped(path).strip().split("\n"))
    name = path.name.partition(".")[0]
    return [
        Sample(name, row["id"], row["url"], row["html"], row["text"], row.get("type", "article"))
        for row in rows
    ]


def _wcxb(folder: Path) -> Iterator[Sample]:
    lines = [line.split() for line in WCXB_PAGES.read_text().splitlines() if not line.startswith("#")]
    for part, *pages in lines:
        for page in pages:
            label = json.loads((folder / f"ground-truth/{page}.json").read_bytes())
            html, text = _unzipped(folder / f"html/{page}.html.gz"), label["ground_truth"]["main_content"]
            yield Sample(
                part, page, label["url"], html, text or "", label["_internal"]["page_type"]["primary"]
            )


def _articles(folder: Path) -> Iterator[Sample]:
    for page, label in json.loads((folder / "ground-truth.json").read_bytes()).items():
        html = _unzipped(folder / f"html/{page}.html.gz")
        yield Sample("articles", page, label["url"], html, label["articleBody"], "article")


def _unzipped(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode("utf-8", "replace")


def html_files(folders: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """A URL and the text of each HTML file under the folders."""
    for folder in folders:
        for path in sorted(folder.rglob("*.html")):
            yield (
                f"https://docs.example/{path.relative_to(folder).as_posix()}",
                path.read_text("utf-8", "replace"),
            )


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def visible_text(markdown: str) -> str:
    """What a reader of the rendered Markdown sees."""
    tokens = [inner for token in RENDERER.parse(markdown) for inner in token.children or [token]]
    return " ".join(token.content for token in tokens if token.type in ("text", "code_inline", "fence"))


def score(truth: str, markdown: str) -> tuple[float, float, float]:
    """F1, precision and recall over bags of words."""
    wanted, found = Counter(words(truth)), Counter(words(visible_text(markdown)))
    common = (wanted & found).total()
    if not common:
        return (0, 0, 0) if wanted or found else (1, 1, 1)
    return 2 * common / (wanted.total() + found.total()), common / found.total(), common / wanted.total()


def print_scores(samples: Sequence[Sample], outputs: Sequence[str]) -> None:
    """Print the mean scores of each source, by type of page and overall."""
    groups = defaultdict(list)
    for sample, markdown in zip(samples, outputs, strict=True):
        scores = score(sample.text, markdown)
        groups[sample.source, sample.type].append(scores)
        groups[sample.source, "(all)"].append(scores)
    print(f"{'pages of':<20}{'type':<15}{'pages':>6}{'F1':>8}{'prec.':>8}{'recall':>8}")
    for (source, kind), rows in sorted(groups.items()):
        means = "".join(f"{fmean(column):>8.4f}" for column in zip(*rows, strict=True))
        print(f"{source:<20}{kind:<15}{len(rows):>6}{means}")
