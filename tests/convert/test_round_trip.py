"""Random pages must render back, through markdown-it-py, to the same structure and text."""

import html
import random

import lxml.html
import pytest
from markdown_it import MarkdownIt

from sitecrawl.convert.html import extract

render = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).render
PIECES = [
    *"\\`*_{}[]()<>#+-.!|~=:&\"'", *"abé語。1", *[" "] * 12, *["word"] * 6,
    "\n", "\t", "\xa0", "1. ", "---", "```", "&amp;", "&#35;", "<b>", "](x)", "]: ", "<http://a.b>",
]  # fmt: skip
STRUCTURE = {"h2", "h3", "ul", "ol", "li", "blockquote", "table", "tr", "td", "th", "pre"}


def text(rng):
    return html.escape("".join(rng.choices(PIECES, k=rng.randint(1, 4))))


def phrase(rng, depth=0, tags=("b", "i", "del", "a", "code", "span", "sup", "br", "img")):
    parts = []
    for _ in range(rng.randint(1, 3)):
        tag = rng.choice(tags)
        if depth > 2 or rng.random() < 0.45:
            parts.append(text(rng))
        elif tag == "code":
            parts.append(f"<code>{text(rng)}</code>")
        elif tag in ("br", "img"):
            parts.append(text(rng) + ("q<br>q" if tag == "br" else f'<img src="/i" alt="{text(rng)}">'))
        else:
            inner = phrase(rng, depth + 1, [other for other in tags if other != "a" or tag != "a"])
            parts.append(f'<{tag} href="/p{text(rng).replace("#", "")}">{inner}</{tag}>')
    return "".join(parts)


def line(rng):
    return rng.choice([phrase(rng) + "x", "x" + phrase(rng), phrase(rng) + "x" + phrase(rng)])


def block(rng, depth=0):
    kind = rng.choice(["p", "p", "h2", "h3", "pre", "table", *(["ul", "ol", "blockquote"] * (depth < 3))])
    if kind == "pre":
        inner = "x" + "".join(text(rng) for _ in range(3)) + "x"
    elif kind == "table":
        width = rng.randint(2, 3)
        rows = ["".join(f"<{tag}>{line(rng)}</{tag}>" for _ in range(width)) for tag in ("th", "td", "td")]
        inner = "".join(f"<tr>{row}</tr>" for row in rows)
    elif kind in ("ul", "ol"):
        inner = "".join(f"<li>{blocks(rng, depth + 1)}</li>" for _ in range(rng.randint(1, 2)))
    else:
        inner = blocks(rng, depth + 1) if kind == "blockquote" else line(rng)
    return f'<{kind} start="{rng.choice([1, 1, 9])}">{inner}</{kind}>'


def blocks(rng, depth=0):
    return "".join(block(rng, depth) for _ in range(rng.randint(1, 3)))


def outline(source):
    """Each visible character with the structure, link and code span around it, and the text of each <pre>."""
    root = lxml.html.fragment_fromstring(source, create_parent=True)
    found = [pre.text_content().removesuffix("\n") for pre in root.iter("pre")]
    found += [(each.tag, each.get("start", "1") * (each.tag == "ol")) for each in root.iter(*STRUCTURE)]
    for piece in root.xpath("//text()"):
        owner = piece.getparent().getparent() if piece.is_tail else piece.getparent()
        tags = [element.tag for element in (owner, *owner.iterancestors())]
        context = [tag for tag in tags if tag in STRUCTURE], "a" in tags, "code" in tags or "pre" in tags
        found += [(character, context) for character in piece if not character.isspace()]
    return found, len(root.findall(".//img"))


def check(seed):
    source = blocks(random.Random(seed))
    markdown = extract(source, "https://example.com/", keep=["body"]).markdown
    assert outline(render(markdown)) == outline(source), markdown


@pytest.mark.parametrize("batch", range(4))
def test_random_pages_render_back(batch):
    for seed in range(batch * 100, batch * 100 + 100):
        check(seed)
