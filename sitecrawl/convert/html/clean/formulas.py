"""Write each formula as its TeX source, or else on one line, so that a half does not become 12.

TeX that stands in the page's text is left to the Markdown writer.
"""

from sitecrawl.convert.html.dom import Element, Finder, Node, Text, adjacent_element, text_of

_FORMULAS = 'math:not(math *), script[type^="math/tex"], img.math, img.latex'
_TEX_WRAPPERS = ".math, .arithmatex, .katex-source"
# What MathJax 2 draws beside the script that holds the source.
_MATHJAX_DRAWINGS = ".MathJax_Preview, .MathJax:has(+ script), .MathJax_Display:has(+ script)"
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "munder": "_", "munderover": "_^"}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2061\u2062\u2063"))


def rewrite_formulas(finder: Finder) -> None:
    finder.remove(_MATHJAX_DRAWINGS)
    for element in finder.select(".katex-html"):
        before = adjacent_element(element.previous_siblings)
        has_source = before and before.matches("math, :has(math)")
        element.text = "" if has_source else " ".join(_katex(element).split())
    for element in finder.select(".katex-display, mjx-container[display=true]"):
        element.wrap(Element("div"))
    for element in finder.select(_FORMULAS):
        if formula := _formula(element):
            element.replace_with(formula)
    for element in finder.select("mjx-container mjx-assistive-mml"):
        element.unwrap()  # its style would make the formula a block
    for element in finder.select(_TEX_WRAPPERS):
        is_plain = len(element) == 1 and type(element[0]) is Text
        if is_plain and element.text.lstrip().startswith(("$", "\\begin")):
            element.wrap_children(Element("code"))


def _formula(element: Element) -> Node | None:
    source = element.select_one('annotation[encoding="application/x-tex"]')
    stated = element.attr("alttext") or element.attr("alt") or (source and source.text)
    if tex := element.text if element.tag == "script" else stated:
        return Element("code", children=[Text(tex)])
    return Text(_mathml(element)) if element.tag == "math" else None


def _mathml(node: Node) -> str:
    """MathML as one line of text."""
    if type(node) is not Element:
        return text_of(node).translate(_INVISIBLE)
    parts = [part for part in map(_mathml, node.children) if part]
    if node.tag in _OPERATORS:
        operators = _OPERATORS[node.tag]
        text = "".join(_operand(part) + operators[at : at + 1] for at, part in enumerate(parts))
        return text.removesuffix(operators[-1])
    if node.tag in ("mtable", "mtr"):
        return ("; " if node.tag == "mtable" else ", ").join(parts)
    text = "".join(parts[:1] if node.tag == "semantics" else parts)
    return f"√({text})" if node.tag == "msqrt" else text


def _katex(node: Node) -> str:
    """KaTeX's drawing as one line of text. It stacks indices, fractions and limits from the bottom up."""
    if type(node) is not Element:
        return node.text.translate(_INVISIBLE)
    if node.has_class("mspace"):
        return " "
    stack = node.select_one(":scope > .vlist-t > .vlist-r > .vlist")
    if not stack:
        return "".join(map(_katex, node.children))
    parts = [part for part in (_katex(level).strip() for level in stack.children) if part]
    hangs = bool(node.select_one(":scope > .vlist-t2"))  # part of the stack is below the baseline
    if node.has_class("mfrac"):
        return "/".join(map(_operand, reversed(parts)))
    if node.has_class("sqrt"):
        return f"√({''.join(parts)})"
    base = parts.pop(hangs) if node.has_class("op-limits") and len(parts) > hangs else ""
    if base or node.has_class("msupsub"):
        indices = zip("_^" if hangs else "^", parts, strict=False)
        return base + "".join(operator + _operand(part) for operator, part in indices)
    if node.has_class("accent") or len(parts) < 2:
        return "".join(parts)
    return f"({'; '.join(parts)})"  # a column of a matrix


def _operand(text: str) -> str:
    """An operand, in brackets unless it is a number or one character."""
    return text if text.isdigit() or len(text) == 1 else f"({text})"
