"""What a site file says about the generated files: `spec.seo` and `spec.pages`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from sitecrawl.config.values import BaseUrl, HttpUrl, Section, Split, Text


def _rule(path: str) -> str:
    """Crawlers would ignore any other rule, or cut it short, without a word."""
    if path and (not path.startswith(("/", "*")) or "#" in path):
        raise ValueError("must be a path that starts with / or *, with any # written as %23")
    return path


def _agent(name: str) -> str:
    if not name or "#" in name:
        raise ValueError("must be a crawler's name, or *")
    return name


def _fit_for_xml(text: str) -> str:
    if "\ufffe" in text or "\uffff" in text:
        raise ValueError("must not hold control characters or invalid Unicode")
    return text


Address = Annotated[Text, AfterValidator(_fit_for_xml)]
Agents = Annotated[list[Annotated[Text, AfterValidator(_agent)]], Split, Field(min_length=1)]
Paths = Annotated[list[Annotated[Text, AfterValidator(_rule)]], Field(default_factory=list)]


class RobotsGroup(Section):
    user_agents: Agents = Field(default_factory=lambda: ["*"])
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


def _key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]{8,128}", key) or key.lower() == "llms-full":
        raise ValueError("must be 8 to 128 letters, digits or dashes")
    return key


class IndexNowSettings(Section):
    key: Annotated[str, AfterValidator(_key)]
    endpoint: HttpUrl = "https://api.indexnow.org/indexnow"


class LlmsSettings(Section):
    enabled: bool = False


class Seo(Section):
    public_base_url: Annotated[BaseUrl, AfterValidator(_fit_for_xml)] | None = None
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
