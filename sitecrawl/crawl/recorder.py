"""Writes what URLs answered into the store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from sitecrawl import evidence, outcomes
from sitecrawl.config import Options
from sitecrawl.crawl.frontier import Task, Visit
from sitecrawl.crawl.recipe import Recipe
from sitecrawl.crawl.session import Session
from sitecrawl.evidence import Doubt
from sitecrawl.items import digest_of
from sitecrawl.outcomes import CONFIRMED, Outcome, Reason
from sitecrawl.store import Answer, ChangeKind, Handling, Page, State
from sitecrawl.store.records import CONTENT, PAGE_MARKUP, PAGE_SETTLED, PAGE_STATUS, LastmodFault

MAX_DETAIL = 500
AT_STAKE = (*CONTENT, Answer.REDIRECT, Answer.NOINDEX, Answer.OTHER)  # a page, or a way to some
BEHIND_A_WALL = (Answer.MOVED_AWAY, Answer.NOINDEX, Answer.FORBIDDEN)  # how a redirect to a login may end
REFUSALS = frozenset(range(400, 500)) - {408, 425, 429}  # those three mean "later"
# What a 304, and what a download, brings along even when the page is as it was.
CHECK_FIELDS = ("reason", "doubt", "soft_404s")
DOWNLOAD_FIELDS = (
    *CHECK_FIELDS,
    *("etag", "last_modified", "recipe", "body_hash", "http_status", "fetched_at", "redirects"),
)


def record(session: Session, recipe: Recipe, visits: list[Visit]) -> None:
    """Store the answers, and only then take their URLs out of the frontier."""
    session.lock.renew()
    batch = _Batch(session, recipe, [each for each in visits if not each.task.listing.is_link_check])
    results = {}
    for visit in visits:
        task, detail = visit.task, visit.detail[:MAX_DETAIL]
        outcome: dict[str, Any] = {"queue": "", "redirects": task.redirects, "http_status": task.http_status}
        if task.listing.is_link_check:
            outcome |= {"link_reason": visit.reason, "link_detail": detail, "link_markup": visit.links}
        else:
            outcome |= {"detail": detail, "handling": Handling.FETCH} | batch.add(visit)
        results[task.url] = outcome
    batch.write()
    session.site.listings.patch(results)


def needs_its_run(page: Page, options: Options) -> bool:
    """Whether `Page.run` must move although the page is unchanged.

    A capped run ranks pages by it, and the targets of canonicals are looked for among this run's pages.
    """
    return bool(options.max_pages or page.defers_to)


class _Batch:
    """A new URL's answer becomes a page. An established page's becomes a draft, for the settlement."""

    def __init__(self, session: Session, recipe: Recipe, visits: list[Visit]) -> None:
        site = self._site = session.site
        self._run, self._plan, self._options = session.record, session.plan, session.options
        self._recipe = recipe
        self._now = datetime.now(UTC)
        self._fetched_at = f"{self._now:%Y-%m-%dT%H:%M:%SZ}"
        keys = {visit.task.url for visit in visits} | {each.answer.url for each in visits if each.answer}
        self._stored = site.pages.get_many(keys, PAGE_STATUS)
        drafts = site.drafts.get_many(self._stored, PAGE_STATUS)
        self._latest, self._drafted = self._stored | drafts, set(drafts)
        self._withdrawn: list[str] = []
        self._listings = {visit.task.url: visit.task.listing for visit in visits}
        self._listings |= site.listings.get_many(url for url in keys if url not in self._listings)
        self._puts: dict[str, Page] = {}
        self._patches: dict[str, dict[str, Any]] = defaultdict(dict)

    def add(self, visit: Visit) -> dict[str, Any]:
        """Note one visit, and return what its listing is to say. The reason may become "unchanged"."""
        task, answer = visit.task, visit.answer
        doubt = Doubt.after(self._latest.get(task.url), self._fault(visit), self._run.number)
        if answer is None or (doubt.reason and not self._counts(doubt, answer)):
            if doubt.reason is Reason.TEMPORARY_REDIRECT:
                visit = Visit(task, doubt.reason, f"redirects to {task.redirects[-1][1]}"[:MAX_DETAIL])
            self._note_failure(visit, doubt)
            is_final = bool(doubt.reason) and self._has_nothing_to_give(task, doubt)
            return {"reason": visit.reason, "detail": visit.detail[:MAX_DETAIL], "is_final": is_final}

        answer.reason = visit.reason
        own = answer if answer.url == task.url else Page(task.url, answer=Answer.REDIRECT, target=answer.url)
        own.doubt, own.soft_404s = doubt  # if the guard holds it back, the next run need not count anew
        if not visit.not_modified:
            self._observe(self._stamped(answer, task))
        elif task.body_hash:  # it was downloaded, and had the same bytes
            self._refresh(self._stamped(answer, task), DOWNLOAD_FIELDS)
        elif own is not answer or not self._says_nothing_new(answer.url):
            self._refresh(answer, CHECK_FIELDS)
        if own is not answer:
            own.reason = answer.reason
            self._observe(self._stamped(own, task))
        return {"reason": answer.reason, "is_final": doubt.has_lasted}

    def write(self) -> None:
        if self._withdrawn:
            self._site.drafts.delete(url=self._withdrawn)
        for table, drafted in ((self._site.pages, False), (self._site.drafts, True)):
            pages = [page for url, page in self._puts.items() if (url in self._drafted) == drafted]
            # Inserting is quicker than replacing, and on a first crawl it is all that is needed.
            fresh = [page for page in pages if page.url not in self._stored]
            table.put(pages if table.add(fresh) < len(fresh) else [p for p in pages if p.url in self._stored])
            table.patch({url: new for url, new in self._patches.items() if (url in self._drafted) == drafted})

    def _stamped(self, page: Page, task: Task) -> Page:
        page.recipe, page.fetched_at = self._recipe.hash, self._fetched_at
        page.http_status = task.http_status
        if page.url == task.url and task.redirects:
            page.redirects, page.http_status = task.redirects, task.redirects[0][0]
        if page.answer != Answer.REDIRECT:
            page.body_hash = task.body_hash
        return page

    def _fault(self, visit: Visit) -> Reason:
        """The failure or passing fault that a visit met, if any."""
        task, answer, stored = visit.task, visit.answer, self._stored.get(visit.task.url)
        if answer is None or visit.reason in evidence.PASSING:
            return visit.reason if visit.reason.outcome is Outcome.FAILED else Reason.NONE
        if not (task.is_diverted and stored and stored.answer in AT_STAKE):
            return Reason.NONE
        leads_to = (answer.answer, "") if answer.url == task.url else (Answer.REDIRECT, answer.url)
        return Reason.NONE if leads_to == (stored.answer, stored.target) else Reason.TEMPORARY_REDIRECT

    def _counts(self, doubt: Doubt, answer: Page) -> bool:
        """Whether a passing fault has become evidence. With a login, what may be its wall never does."""
        may_be_a_wall = doubt.reason is Reason.LOGIN_WALL or answer.answer in BEHIND_A_WALL
        return doubt.has_lasted and not (may_be_a_wall and self._options.has_login)

    def _has_nothing_to_give(self, task: Task, doubt: Doubt) -> bool:
        """Whether a run is whole although this URL failed, as no page is missing or out of date for it."""
        stored, listing = self._stored.get(task.url), task.listing
        if stored and stored.answer is Answer.REDIRECT and doubt.reason is Reason.TEMPORARY_REDIRECT:
            # A link such as /random leads somewhere else each time, to pages that stand by themselves.
            target = self._site.pages.get_many([stored.target], ["sources"]).get(stored.target)
            return bool(target and target.sources) and listing.linked_from not in ("", task.url)
        if (stored and stored.answer in AT_STAKE) or listing.linked_from == task.url:
            return False
        if doubt.reason is Reason.LOGIN_WALL and not self._options.has_login:
            return True
        is_refusal = doubt.reason is Reason.LOGIN_WALL or task.http_status in REFUSALS
        return doubt.reason is Reason.SOFT_404 or (not listing.sitemap and (is_refusal or doubt.has_lasted))

    def _note_failure(self, visit: Visit, doubt: Doubt) -> None:
        """The last usable answer stands."""
        task, values = visit.task, doubt.columns | visit.links
        if (old := self._latest.get(task.url)) is None:
            self._put(Page(task.url))
        elif old.reason in outcomes.UNREAD_DOCUMENTS:  # its validators are of a file that we could not read
            values |= {"etag": "", "last_modified": ""}
        elif task.url in self._drafted:  # from before an interruption, and it could not be confirmed
            self._withdraw_draft(task.url)
        values["lastmod"] = task.listing.lastmod  # or every capped run would take the URL for newly dated
        self._confirm(task.url, reason=visit.reason, http_status=task.http_status, **values)

    def _observe(self, page: Page) -> None:
        """Take a downloaded answer. One that equals the last only refreshes its validators and markup."""
        stored = self._stored.get(page.url)
        if page.url in self._drafted and stored and _is_same(stored, page):
            self._withdraw_draft(page.url)
        old = self._latest.get(page.url)
        keeps_text = old and old.answer == Answer.PAGE and page.reason in outcomes.UNREAD_DOCUMENTS
        if not (old and (keeps_text or self._is_unchanged(old, page))):
            self._replace(page)
            return
        if page.answer == Answer.PAGE and (old.run != self._run.number or old.reason != Reason.STORED):
            page.reason = Reason.UNCHANGED
        names = [*DOWNLOAD_FIELDS]
        is_same_source = page.body_hash and (old.body_hash, old.recipe) == (page.body_hash, page.recipe)
        if not (keeps_text or is_same_source):
            names += [*PAGE_MARKUP, "robots", "wording", "fingerprint"]
        self._refresh(page, names)

    def _refresh(self, page: Page, names: Sequence[str]) -> None:
        """Note that a page is as it was, but for these columns."""
        values = {name: getattr(page, name) for name in names}
        self._confirm(page.url, **values, **self._dated(page.url, changed=False))

    def _is_unchanged(self, old: Page, page: Page) -> bool:
        if page.answer is Answer.FILE is old.answer:  # it is not read, so its sitemap date must speak for it
            listing = self._listings.get(page.url)
            if listing and "" < old.lastmod < listing.lastmod and old.body_hash != page.body_hash:
                return False
        elif page.answer is Answer.PAGE and page.fingerprint == old.fingerprint and page.digest != old.digest:
            # Many generators stamp each page as modified at the time of the build.
            table = self._site.drafts if page.url in self._drafted else self._site.pages
            if stored := table.get_many([page.url], ["modified"]).get(page.url):
                page = replace(page, digest=digest_of(replace(page, modified=stored.modified)))
        return _is_same(old, page)

    def _replace(self, page: Page) -> None:
        stored, listing = self._stored.get(page.url), self._listings.get(page.url)
        is_draft = stored is not None and stored.is_established(self._run)
        old = stored if is_draft else self._latest.get(page.url)
        page.lastmod = listing.lastmod if listing else ""
        if old and old.recipe == page.recipe and page.fingerprint not in ("", old.fingerprint):
            page.lastmod_fault = self._dated(page.url, changed=True).get("lastmod_fault", LastmodFault.NONE)
        page.changed_at = _changed_at(page, old, self._now)
        if is_draft:
            self._drafted.add(page.url)
        elif stored:
            page = replace(page, **{name: getattr(stored, name) for name in PAGE_SETTLED})
            page.state = State.OUT if page.state == State.LIVE and page.answer != Answer.PAGE else page.state
        elif page.answer == Answer.PAGE and listing and listing.found_in:
            # A new page nearly always ends up live. Saying so now spares the settlement a write for each.
            page.state, page.change = State.LIVE, ChangeKind.NEW
            page.live_since = page.changed_in = self._run.number
            page.sources, page.found_in = [self._plan.source_of(listing)], listing.found_in
            page = replace(page, **listing.said)
        self._put(page)

    def _withdraw_draft(self, url: str) -> None:
        self._withdrawn.append(url)
        self._drafted.remove(url)
        self._latest[url] = self._stored[url]
        self._puts.pop(url, None)
        self._patches.pop(url, None)

    def _says_nothing_new(self, url: str) -> bool:
        """Whether a 304 changes nothing in the stored page, so that only its listing need be written."""
        old = self._latest[url]
        is_same = all(getattr(old, name) == value for name, value in self._dated(url, changed=False).items())
        return is_same and old.reason in CONFIRMED and not needs_its_run(old, self._options)

    def _put(self, page: Page) -> None:
        page.run = self._run.number
        self._puts[page.url] = self._latest[page.url] = page
        self._patches.pop(page.url, None)

    def _confirm(self, url: str, **values: Any) -> None:
        self._patches[url] |= values | {"run": self._run.number}

    def _dated(self, url: str, *, changed: bool) -> dict[str, Any]:
        """The sitemap's date for a page, and whether it told the truth about a change."""
        old, listing = self._latest.get(url), self._listings.get(url)
        if listing is None:
            return {}
        if old is None or old.run == self._run.number:  # a redirect brought us here before
            return {"lastmod": listing.lastmod}
        is_comparable = old.lastmod and listing.lastmod and old.reason in CONFIRMED
        is_false = is_comparable and changed != (old.lastmod != listing.lastmod)
        fault = LastmodFault.UNMOVED if changed else LastmodFault.MOVED
        return {"lastmod": listing.lastmod, "lastmod_fault": fault if is_false else LastmodFault.NONE}


def _is_same(old: Page, new: Page) -> bool:
    substance = attrgetter("digest", "answer", "target", "canonicals")
    return bool(substance(old) == substance(new))


def _changed_at(page: Page, old: Page | None, now: datetime) -> str:
    """The date to publish for new content: one that the site gives, else the moment we saw it change."""
    too_late = f"{now + timedelta(days=2):%Y-%m-%d}"  # in any time zone
    given = [date for date in (page.lastmod, page.changed_at) if "" < date < too_late]
    if old is None or old.answer is not page.answer:
        return next(iter(given), "")
    if old.canonicals != page.canonicals and old.fingerprint == page.fingerprint != "":
        return old.changed_at
    if old.recipe != page.recipe:  # our settings have changed, and perhaps nothing on the site
        is_read_alike = old.text_recipe == page.text_recipe
        signs = ("bytes_hash", "fingerprint", *(() if is_read_alike else ("etag", "last_modified")))
        if any(getattr(old, name) == getattr(page, name) != "" for name in signs):
            return old.changed_at
        if not is_read_alike:
            return next((date for date in given if date > old.changed_at), old.changed_at)
    return next((date for date in given if date > old.changed_at), f"{now:%Y-%m-%dT%H:%M:%SZ}")
