"""What a site file says about the generated files: `spec.seo` and `spec.pages`."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from sitecrawl.config.values import BaseUrl, HttpUrl, Section, Split, Text, must_match, must_not_hold

FitForXml = must_not_hold("[\ufffe\uffff]", "must not hold control characters or invalid Unicode")
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Address = Annotated[Text, FitForXml]
Agent = Annotated[Text, must_match("[^#]+", "must be a crawler's name, or *")]
# Crawlers would ignore any other rule, or cut it short, without a word.
RulePath = Annotated[
    Text, must_match("([/*][^#]*)?", "must be a path that starts with / or *, with any # written as %23")
]
# The release gains KEY.txt, which must not take the place of llms-full.txt.
IndexNowKey = Annotated[
    str, must_match("(?!(?i:llms-full)$)[A-Za-z0-9-]{8,128}", "must be 8 to 128 letters, digits or dashes")
]


class RobotsGroup(Section):
    user_agents: Annotated[list[Agent], Split] = Field(default_factory=lambda: ["*"], min_length=1)
    allow: Annotated[list[RulePath], OneOrMany] = Field(default_factory=list)
    disallow: Annotated[list[RulePath], OneOrMany] = Field(default_factory=list)


class RobotsSettings(Section):
    enabled: bool = True
    groups: list[RobotsGroup] = Field(default_factory=list)


class SitemapSettings(Section):
    enabled: bool = True
    # None keeps what the site's own sitemap said. True adds what the pages show, and False leaves it out.
    lastmod: bool | None = None
    changefreq: bool | None = None
    priority: bool | None = None
    hreflang: bool | None = None
    images: bool | None = None
    video: bool | None = None
    news: bool | None = None
    gzip: bool = False
    listed_only: bool = False
    sections: bool = False


class IndexNowSettings(Section):
    key: IndexNowKey
    endpoint: HttpUrl = "https://api.indexnow.org/indexnow"


class LlmsSettings(Section):
    enabled: bool = False


class Seo(Section):
    public_base_url: Annotated[BaseUrl, FitForXml] | None = None
    robots: RobotsSettings = Field(default_factory=RobotsSettings)
    sitemap: SitemapSettings = Field(default_factory=SitemapSettings)
    llms: LlmsSettings = Field(default_factory=LlmsSettings)
    index_now: IndexNowSettings | None = None
    include_private: bool = False


class Meta(Section):
    robots: Text = ""


class Head(Section):
    canonical_url: Address = ""
    meta: Meta = Field(default_factory=Meta)


class DeclaredPage(Section):
    route: Annotated[Address, AfterValidator(lambda route: "/" + route.lstrip("/"))]
    head: Head = Field(default_factory=Head)


class Publication(Section):
    seo: Seo = Field(default_factory=Seo)
    pages: list[DeclaredPage] = Field(default_factory=list)

    @field_validator("pages")
    @classmethod
    def _each_route_once(cls, pages: list[DeclaredPage]) -> list[DeclaredPage]:
        seen = set()
        for page in pages:
            if page.route in seen:
                raise ValueError(f"the route {page.route} is declared twice")
            seen.add(page.route)
        return pages
