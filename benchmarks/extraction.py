"""Measure content extraction: accuracy, CPU time beside trafilatura, code fidelity and linearity.

    python benchmarks/extraction.py accuracy DATA ...
    python benchmarks/extraction.py cpu DATA ... | FOLDER ...      (needs trafilatura)
    python benchmarks/extraction.py code FOLDER ...
    python benchmarks/extraction.py linearity

extraction_data.py describes and credits the data. A folder holds HTML files. The packaged model was
trained on that data, so use `train_extractor.py --cross-validate` for its accuracy on unseen sites.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import lxml.html
from extraction_data import RENDERER, html_files, is_labelled, print_scores, read_samples

from sitecrawl import extract


def seconds(function: Callable, *arguments: str, **options: str) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def accuracy(paths: list[Path]) -> None:
    samples = [sample for path in paths for sample in read_samples(path)]
    print_scores(samples, [extract(sample.html, sample.url).markdown for sample in samples])


def cpu(paths: list[Path]) -> None:
    """The two take turns on each page, so that a busy machine slows both alike."""
    import trafilatura

    pages = [(each.url, each.html) for path in paths if is_labelled(path) for each in read_samples(path)]
    pages += html_files([path for path in paths if not is_labelled(path)])
    ours = theirs = 0.0
    for url, html in pages:
        ours += seconds(extract, html, url)
        theirs += seconds(trafilatura.extract, html, output_format="markdown")
    print(f"{len(pages)} pages, {ours / len(pages) * 1000:.2f} ms each")
    print(f"trafilatura {trafilatura.__version__}: {theirs / len(pages) * 1000:.2f} ms each")
    print(f"ratio {ours / theirs:.3f}")


def code(paths: list[Path]) -> None:
    """Count the <pre> blocks, as lxml reads them, whose text comes back from a rendered fence."""
    total = exact = 0
    for url, html in html_files(paths):
        blocks = lxml.html.fromstring(html.encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))
        wanted = Counter(pre.text_content().strip("\n") for pre in blocks.iter("pre"))
        tokens = RENDERER.parse(extract(html, url).markdown) if wanted else []
        found = Counter(token.content.strip("\n") for token in tokens if token.type == "fence")
        total += wanted.total()
        exact += (wanted & found).total()
    print(f"{exact} of {total} blocks are exact: {exact / max(total, 1):.2%}")


def linearity(_: list[Path]) -> None:
    section = (
        "<h2>Part {0}</h2><p>Tide {0} turns <b>twice</b> a day, says <a href='/{0}'>the ledger</a>.</p>"
        "<ul><li>High<li>Low</ul><pre>tide({0})</pre><table><tr><th>A<th>B<tr><td>{0}<td>m</table>"
    )
    for count in 200, 2000, 20_000:
        html = "<main><h1>Tides</h1>" + "".join(map(section.format, range(count)))
        best = min(seconds(extract, html, "https://example.com/") for _ in range(3))
        print(f"{len(html) / 1e6:5.2f} MB: {best / len(html) * 1e6:.3f} s per MB")


def main() -> None:
    measures = {measure.__name__: measure for measure in (accuracy, cpu, code, linearity)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("paths", nargs="*", type=Path)
    options = parser.parse_args()
    if not options.paths and options.measure != "linearity":
        parser.error(f"{options.measure} needs the path of its data")
    measures[options.measure](options.paths)


if __name__ == "__main__":
    main()
