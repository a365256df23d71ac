"""Releases: the generated sitemap and robots.txt, named by their content and moved between environments."""

from sitecrawl.release.environments import promote, rollback
from sitecrawl.release.folder import export
from sitecrawl.release.publishing import Prepared, Published, activate, build, prepare

__all__ = ["Prepared", "Published", "activate", "build", "export", "prepare", "promote", "rollback"]
