"""Scrapy settings for the process. Those of a crawl come with the spider: see sitecrawl.addon."""

from importlib.util import find_spec

BOT_NAME = "sitecrawl"
SPIDER_MODULES = ["sitecrawl.spiders.sitemap"]
COMMANDS_MODULE = "sitecrawl.commands"  # Scrapy's own crawl command exits with 0 after most failures
ASYNCIO_EVENT_LOOP = "uvloop.Loop" if find_spec("uvloop") else None

# Both would open a port that runs Python.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
