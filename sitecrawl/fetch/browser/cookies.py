"""Moves cookies into and out of the browser."""

from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import Any

from playwright.async_api import BrowserContext
from playwright.async_api import Error as PlaywrightError

from sitecrawl.fetch.cookies import Cookie


async def cookies_of(context: BrowserContext) -> list[Cookie]:
    return [
        Cookie(
            each["name"],
            each["value"],
            each["domain"],
            each["path"],
            each["expires"] if each["expires"] > 0 else inf,
            each["secure"],
            each["httpOnly"],
        )
        for each in await context.cookies()
    ]


async def add_cookies(context: BrowserContext, cookies: Iterable[Cookie]) -> None:
    for cookie in cookies:  # one by one, as Chromium refuses all for one that it dislikes
        fields: Any = {name: getattr(cookie, name) for name in ("name", "value", "domain", "path", "secure")}
        with suppress(PlaywrightError):
            await context.add_cookies([fields | {"httpOnly": cookie.http_only}])


def changed(before: list[Cookie], after: list[Cookie]) -> list[Cookie]:
    values = {cookie.key: cookie.value for cookie in before}
    return [cookie for cookie in after if values.get(cookie.key) != cookie.value]
