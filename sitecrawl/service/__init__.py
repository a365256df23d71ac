"""The servers: the HTTP API, and in `agents` the MCP server. Each needs an extra of its own."""

from sitecrawl.config.options import LOGIN

# These options describe one site, and callers choose others. So no job inherits them from the server.
OF_ONE_SITE = ("url", "site", "public_base_url", *LOGIN, "login_hosts", "reset")
