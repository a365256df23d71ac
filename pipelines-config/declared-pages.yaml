# A sitemap and robots.txt from declared pages, with no crawl:
#   sitecrawl build pipelines-config/declared-pages.yaml --env staging
#   sitecrawl promote contoso --from staging --to production
metadata:
  name: contoso
spec:
  seo:
    publicBaseURL: https://contoso.com
    sitemap:
      enabled: true
    robots:
      enabled: true
      groups:
        - userAgents: ["*"]
          disallow: [/account/, /search]
  pages:
    - route: /
    - route: /pricing
      head:
        canonicalURL: https://contoso.com/pricing
        meta:
          robots: index, follow
    # Listed under its canonical URL.
    - route: /docs/latest
      head:
        canonicalURL: https://contoso.com/docs/
    # Left out.
    - route: /thank-you
      head:
        meta:
          robots: noindex
