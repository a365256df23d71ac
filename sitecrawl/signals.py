"""Scrapy signals of our own, for extensions."""

sitemap_read = object()  # file: SitemapFile, after it was read or has failed
url_visited = object()  # visit: Visit, when the fetch of a URL has ended in any way
run_finished = object()  # report: dict, also after a failure; handlers may be coroutines
