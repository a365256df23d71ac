"""The HTTP API. A crawl's process imports this package too, so nothing heavy is imported here."""

# These options describe one site, and callers choose others. So no job inherits them from the server.
OF_ONE_SITE = ("url", "site", "public_base_url", "http_auth", "http_headers")
