# Keep a table in PostgreSQL in step with a site. It needs the postgresql extra.
#
#   sitecrawl crawl --config pipelines-config/postgresql.yaml
#   sitecrawl search example "pricing" --config pipelines-config/postgresql.yaml
#
# A URL that holds a password belongs in the environment, which beats this file:
#
#   export SITECRAWL_SEARCH_URL=postgresql://USER:PASSWORD@HOST/DATABASE
#
# docs/search-servers.md describes the fields, and what vectors need.
metadata:
  name: example
spec:
  url: https://example.com/sitemap.xml
  crawl:
    searchUrl: postgresql://localhost/sitecrawl
    tags: [website]
