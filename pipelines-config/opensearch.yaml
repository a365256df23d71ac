# Keep an OpenSearch index in step with a site. It needs the opensearch extra.
#
#   sitecrawl crawl --config pipelines-config/opensearch.yaml
#   sitecrawl search example "pricing" --config pipelines-config/opensearch.yaml
#
# A URL that holds a password belongs in the environment, which beats this file:
#
#   export SITECRAWL_SEARCH_URL=opensearch+https://USER:PASSWORD@HOST:9200/sitecrawl
#
# docs/search-servers.md describes the fields, and what vectors need.
metadata:
  name: example
spec:
  url: https://example.com/sitemap.xml
  crawl:
    searchUrl: opensearch+http://localhost:9200/sitecrawl
    tags: [website]
