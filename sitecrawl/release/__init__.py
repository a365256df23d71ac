"""Releases: the generated sitemap and robots.txt, named by their content and moved between environments."""

from sitecrawl.release.building import build, prepare
from sitecrawl.release.environments import Prepared, Published, activate, promote, rollback
from sitecrawl.release.folder import export

__all__ = ["Prepared", "Published", "activate", "build", "export", "prepare", "promote", "rollback"]
