"""Each learned part of the model has a check here that fails without it."""

import json
import math
from pathlib import Path

import pytest

from sitecrawl import convert
from sitecrawl.convert.html import model
from sitecrawl.convert.html.dom import body_of
from sitecrawl.convert.html.features import Lexicon, compute_features
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.model import Model, ModelError
from sitecrawl.convert.html.parsing import parse_page
from sitecrawl.convert.html.pruning import read_page

URL = "https://example.com/tides"
FILE = Path(model.__file__).with_suffix(".json")
PROSE = "".join(
    f"<p>The tide turned twice on day {n}, and it was higher than the master had thought it would be. "
    "He wrote that it could flood the quay, which is why the boats were moved before dark.</p>"
    for n in range(24)
)
MENU = "<ul>" + "".join(f'<li><a href="/{n}">Section {n}</a></li>' for n in range(9)) + "</ul>"


def stored():
    return json.loads(FILE.read_bytes())


def outline(html):
    document = parse_page(html)
    return read_page(body_of(document), Head(document, URL))


def chance_of(data, text, names="end"):
    page = outline(f'{MENU}<div><h1>Tides</h1>{PROSE}</div><div class="{names}"><p>{text}</p></div>')
    return Model(data).chances(page)[-1]


def knows_words(data):
    plea = "Sign up for our newsletter and follow us. By clicking subscribe you agree to our privacy policy."
    fact = "The water was higher than it had been in years, and he said that it would take days to go again."
    assert len(plea) == len(fact)
    return chance_of(data, fact) > chance_of(data, plea) + 0.02


def knows_names(data):
    text = "The water was higher than it had been in years, and he said that it would take days to go again."
    return chance_of(data, text, "body paragraph") > chance_of(data, text, "notice button links") + 0.02


def knows_page_types(data):
    lexicon = Lexicon(**data["lexicon"])
    pages = {
        "product": '<meta property="og:type" content="product"><p class="product price cart quantity">Lamp',
        "forum": '<meta name="generator" content="Discourse"><p class="topic post user reply thread">Hello',
        "article": '<meta property="og:type" content="article"><p class="post author blog entry">Tides',
    }
    chances = {name: lexicon.type_chances(outline(html)) for name, html in pages.items()}
    return all(max(chances, key=lambda page: chances[page][name]) == name for name in pages)


def tells_content_from_the_rest(data):
    teasers = "".join(f'<div><a href="/{n}">Ten harbours to see in {n} days</a></div>' for n in range(12))
    html = f"<div>{MENU}</div><div><div><h1>Tides</h1></div><div>{PROSE}</div></div><div>{teasers}</div>"
    menu, _, *rest = Model(data).chances(outline(html))
    return min(rest[:24]) > 0.5 > max(menu, *rest[24:])


CHECKS = {
    "words": knows_words,
    "names": knows_names,
    "clues": knows_page_types,
    "trees": tells_content_from_the_rest,
}


@pytest.mark.parametrize("part", CHECKS)
def test_the_packaged_model_passes_a_check_that_fails_when_a_part_is_emptied(part):
    data = stored()
    assert CHECKS[part](data)
    (data if part == "trees" else data["lexicon"])[part].clear()
    assert not CHECKS[part](data)


def test_a_model_for_other_features_is_refused():
    data = stored()
    data["features"] = {name.replace("clutter", "junk"): each for name, each in data["features"].items()}
    with pytest.raises(ModelError, match=r"differ in the features clutter, junk\. Rebuild"):
        Model(data).chances(outline(PROSE))


@pytest.mark.parametrize("blocks", [1, 2, 7, 600])
def test_the_packed_trees_agree_with_a_plain_walk(blocks):
    data = stored()
    page = outline("".join(f'<div class="a{n}"><p>{"tide " * (n % 40)}{n}</div>' for n in range(blocks)))
    columns = compute_features(page, Lexicon(**data["lexicon"]))
    questions = [(name, limit) for name, limits in data["features"].items() for limit in limits]
    chances = Model(data).chances(page)
    for block in 0, blocks // 2, blocks - 1:
        answers = [columns[name][block] > limit for name, limit in questions]
        total = sum(
            bytes.fromhex(leaves)[sum(answers[asked] << level for level, asked in enumerate(levels))]
            for *levels, leaves in data["trees"]
        )
        assert chances[block] == pytest.approx(1 / (1 + math.exp(-total * data["scale"] - data["offset"])))


def test_the_hash_follows_the_file(tmp_path, monkeypatch):
    packaged = convert.model_hash()
    (tmp_path / "model.json").write_text(json.dumps(stored() | {"trees": []}, separators=(",", ":")))
    monkeypatch.setattr(convert, "MODEL_FILE", tmp_path / "model.json")
    assert convert.model_hash.__wrapped__() != packaged
