"""How a URL is fetched: scope, robots.txt, pace, addresses, credentials, and the download itself."""
