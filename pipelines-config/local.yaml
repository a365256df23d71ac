# A crawl into SQLite, with the embedded search index. Give only the keys that you change.
#   sitecrawl crawl --config pipelines-config/local.yaml
metadata:
  name: example
spec:
  url: https://example.com/sitemap.xml
  crawl:
    maxPages: 500
    exclude: [/tag/*, "?page="]
    removeSelectors: [.newsletter-signup]
    tags: [docs, public]
    metadata: {team: web}
