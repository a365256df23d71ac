"""What a site file says about the generated files: `spec.seo` and `spec.pages`."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from sitecrawl.config.values import BaseUrl, Section, Text, Texts

Paths = Annotated[list[Text], Field(default_factory=list)]


class RobotsGroup(Section):
    user_agents: Annotated[Texts, Field(min_length=1)] = Field(default_factory=lambda: ["*"])
    allow: Paths
    disallow: Paths

    @field_validator("allow", "disallow", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class RobotsSettings(Section):
    enabled: bool = True
    groups: list[RobotsGroup] = Field(default_factory=list)


class SitemapSettings(Section):
    enabled: bool = True
    lastmod: bool = False
    hreflang: bool = False
    images: bool = False
    gzip: bool = False


class Seo(Section):
    public_base_url: BaseUrl | None = None
    robots: RobotsSettings = Field(default_factory=RobotsSettings)
    sitemap: SitemapSettings = Field(default_factory=SitemapSettings)


class Meta(Section):
    robots: Text = ""


class Head(Section):
    canonical_url: Text = ""
    meta: Meta = Field(default_factory=Meta)


class DeclaredPage(Section):
    route: Annotated[Text, AfterValidator(lambda route: "/" + route.lstrip("/"))]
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
