"""The sources, in the order in which they are asked. One has its turn when those above have no more."""

from sitecrawl.sources.contract import Source
from sitecrawl.sources.links import Links
from sitecrawl.sources.targets import Targets
from sitecrawl.sources.unlisted import UnlistedPages

SOURCES: list[type[Source]] = [
    Links,
    UnlistedPages,
    Targets,
]
