"""Judges how exactly a chunk spells or defines a query. An index cannot, as it drops punctuation."""

import re

from sitecrawl.hashes import LINK_TARGET
from sitecrawl.search.chunking import Chunk, defined_names
from sitecrawl.search.query import QUALIFIED, Query

VERBATIM_FACTOR = 3  # for a chunk that spells the query as typed; more if it defines that name

# A word that is code and not prose: asyncio.gather, max_pages, --force, useState, open().
CODE_NAME = re.compile(r"(?=.*?(?:\w[.:/#>-]+\w|_|^-|[a-z][A-Z]|\(\)))\S+")
# What surrounds the name in a heading such as "2.1. json - a parser" or "open(file)".
AROUND_NAME = re.compile(r"^(?:\w{1,3}\.)+\s|(?:\(| \W ).*")


class Name:
    """The query as a name to look up."""

    def __init__(self, query: Query) -> None:
        typed = query.text.strip("`'?!,. ")
        bare = re.sub(r"(?<=\w)\(.*\)$", "()", typed)  # without a signature's arguments
        self.is_code = bool(CODE_NAME.fullmatch(bare))
        self._name = (bare if self.is_code else typed).removesuffix("()").lower()
        self._verbatim = re.compile(rf"(?<!\w){re.escape(self._name)}(?!\w)", re.ASCII)  # also amid Chinese
        qualified = QUALIFIED.search(self._name) if self.is_code and self._name.isascii() else None
        self._owner, self._member = qualified.groups() if qualified else ("", "")
        self._together = re.compile(r"[\W_]+".join(re.findall(r"[^\W_]+", qualified[0] if qualified else "")))

    def may_be_in(self, chunk: Chunk) -> bool:
        """False if the name is qualified, and the chunk has its parts only here and there."""
        if not self._member or self.definition_in(chunk):
            return True
        return bool(self._together.search(LINK_TARGET.sub("]", _spelling(chunk))))

    def exactness(self, chunk: Chunk) -> float:
        """The factor for the chunk's score."""
        spelt = _spelling(chunk)
        if self._name not in spelt or not self._verbatim.search(spelt):
            return 1
        return VERBATIM_FACTOR * (1 + self.definition_in(chunk))

    def definition_in(self, chunk: Chunk) -> int:
        """2 if a heading or bold term is the name, 1 if one ends in it (os.open for open), or else 0."""
        heading = chunk.headings[-1] if chunk.headings else chunk.title
        titles = [heading, *heading.split(", "), *([] if chunk.position else [chunk.title])]
        names = [AROUND_NAME.sub("", each).lower() for each in titles]
        labels = defined_names(chunk.text)
        names += [each.lower().rpartition(" ")[2] for each in labels]  # "class Path" is Path
        if self._name in names or any(self._is_member(each, chunk) for each in names):
            return 2
        return any(
            each.endswith((f".{self._name}", f"::{self._name}"))
            or self._is_member(re.sub(r"<.*>$", "", each).rpartition(" ")[2], chunk)  # "pub fn get<Q>"
            for each in names
        )

    def _is_member(self, name: str, chunk: Chunk) -> bool:
        """Whether the name is the member, and either it, the title or an outer heading says whose it is."""
        if not (self._member and name.endswith(self._member)) or " " in name:
            return False
        *owners, member = re.findall(r"\w+", name)
        around = re.findall(r"\w+", " ".join([chunk.title, *chunk.headings[:-1]]).lower())
        return member == self._member and self._owner in (owners[-1:] or around)


def _spelling(chunk: Chunk) -> str:
    return "\n".join([chunk.title, *chunk.headings, chunk.text]).replace("\\", "").lower()
