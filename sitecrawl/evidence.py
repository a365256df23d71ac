"""What each reason proves about a page, and when. A reason that is not in the table proves nothing."""

from typing import NamedTuple

from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Page

RUNS = 3  # in a row, after which a passing fault counts as lasting


class Proof(NamedTuple):
    answer: Answer  # that the URL has then given
    runs: int  # in a row that must have seen it


PROOFS = {
    Reason.NOT_FOUND: Proof(Answer.GONE, 1),
    Reason.NOINDEX: Proof(Answer.NOINDEX, 1),
    Reason.ROBOTS_TXT: Proof(Answer.FORBIDDEN, 1),
    Reason.MOVED_AWAY: Proof(Answer.MOVED_AWAY, 1),
    Reason.REDIRECTED: Proof(Answer.REDIRECT, 1),
    Reason.SOFT_404: Proof(Answer.GONE, RUNS),
    Reason.LOGIN_WALL: Proof(Answer.GONE, RUNS),
    Reason.UNAVAILABLE: Proof(Answer.GONE, RUNS),
    Reason.SAME_TEXT: Proof(Answer.PAGE, RUNS),  # only the settlement can see this one
    Reason.TEMPORARY_REDIRECT: Proof(Answer.REDIRECT, RUNS),  # or else the answer of where it leads
}
PASSING = [reason for reason, proof in PROOFS.items() if proof.runs > 1]


class Doubt(NamedTuple):
    """A failure or a passing fault of a URL, with the runs in a row that have seen it."""

    reason: Reason = Reason.NONE
    runs: int = 0

    @classmethod
    def after(cls, page: Page | None, reason: Reason, run: int) -> "Doubt":
        """A run that is resumed, or whose settlement is repeated, counts once."""
        if page and reason and page.doubt is reason:
            return cls(reason, max(page.soft_404s + (page.run != run), 1))
        return cls(reason, 1 if reason else 0)

    @property
    def has_lasted(self) -> bool:
        return self.runs >= RUNS

    @property
    def columns(self) -> dict[str, object]:
        return {"doubt": self.reason, "soft_404s": self.runs}


# When so many pages go at once, the cause is more often a fault than the owner's wish.
MANY_PAGES, LARGE_SHARE = 10, 0.1
FEW_PAGES, HALF = 3, 0.5


def is_too_many(lost: int, established: int) -> bool:
    return (lost > MANY_PAGES and lost > established * LARGE_SHARE) or is_most(lost, established)


def is_most(lost: int, total: int) -> bool:
    return lost >= FEW_PAGES and lost > total * HALF
