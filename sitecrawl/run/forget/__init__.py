"""Removes a site, or some of its pages, from all that we keep. Each step may be repeated after a kill."""

from sitecrawl.run.forget.pages import Forgotten, forget_pages, matching_pages
from sitecrawl.run.forget.site import forget_site

__all__ = ["Forgotten", "forget_pages", "forget_site", "matching_pages"]
