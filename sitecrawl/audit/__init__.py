"""The audit: what is wrong with a site's sitemaps, pages and links. It only reads the store."""
