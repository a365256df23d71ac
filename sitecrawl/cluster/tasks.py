"""The one Celery task: take a turn at a run, and queue what follows it."""

import logging
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from celery import Task, chord  # type: ignore[import-untyped]
from celery.exceptions import Ignore, Reject  # type: ignore[import-untyped]
from redis.exceptions import LockError
from redis.lock import Lock

from sitecrawl.cluster.broker import OUTAGES, TASK, Broker
from sitecrawl.cluster.forking import in_child
from sitecrawl.cluster.keyring import Keyring
from sitecrawl.cluster.session import abandon
from sitecrawl.cluster.spider import take_turn
from sitecrawl.cluster.step_run import Assignment, Result
from sitecrawl.cluster.ticket import LEAD, Step, Ticket
from sitecrawl.config import Options
from sitecrawl.errors import SitecrawlError
from sitecrawl.report.webhook import notify

logger = logging.getLogger(__name__)

TRIES = 3
RETRY_SECONDS = 1
OUTAGE_TRIES = 8


class UnwantedError(Exception):
    """The run was cancelled, or has ended in another process."""


def register(broker: Broker, keyring: Keyring, redelivery: float) -> None:
    @broker.celery.task(name=TASK, bind=True, shared=False)  # type: ignore[untyped-decorator]
    def step(task: Task, message: dict[str, Any]) -> None:
        delivery = Delivery(task, Ticket(broker, message["token"]), Step(**message), keyring, redelivery)
        for _ in range(OUTAGE_TRIES):
            try:
                return delivery.handle()
            except OUTAGES as error:
                logger.warning("Cannot use the broker at %s: %s", broker.location, error)
                time.sleep(redelivery / OUTAGE_TRIES)
        raise Reject(requeue=True)


class Delivery:
    """Redis delivers a step again when it is overdue, whether its worker is dead or merely slow.

    So a step runs under a lock, and a second copy keeps coming back until the first has ended or died.
    Returning counts towards the step's chord; raising Ignore does not.
    """

    def __init__(self, task: Task, ticket: Ticket, step: Step, keyring: Keyring, redelivery: float) -> None:
        self._task, self._ticket, self._step, self._keyring = task, ticket, step, keyring
        self._redelivery = redelivery
        self._name = f"{task.request.id}:{step.turn}"

    def handle(self) -> None:
        ticket, step = self._ticket, self._step
        if not ticket.is_wanted():
            return
        if ticket.recall(self._name) == "passed on":
            raise Ignore
        lock = ticket.lock(LEAD if step.is_lead else self._task.request.id, self._redelivery / 3)
        try:
            if not lock.acquire(blocking=False):
                raise LockError
            result = self._attempt(lock)
        except UnwantedError:
            return
        except LockError:
            self._queue(step, self._redelivery / 6)
            raise Ignore from None
        finally:
            with suppress(LockError):
                lock.release()
        if result.next:
            self._pass_on(result.next, result)
            ticket.keep_for_a_day(self._name, "passed on")
            raise Ignore

    def _attempt(self, lock: Lock) -> Result:
        ticket, step, began = self._ticket, self._step, time.monotonic()
        try:
            options = self._keyring.complete(ticket.get("options")[0])
        except ValueError:
            ticket.end("a worker cannot read the run's options: run the same version of sitecrawl everywhere")
            return Result()
        is_repeat = bool(step.failures or ticket.recall(self._name))
        is_last_try = step.failures + 1 == TRIES
        ticket.keep_for_a_day(self._name, "begun")
        (trace,) = ticket.get("trace")
        assignment = Assignment(
            ticket, step, options, self._redelivery / 2, is_repeat, is_last_try, trace or {}
        )
        try:
            result = in_child(partial(take_turn, assignment), partial(self._hold, lock))
        except SitecrawlError as error:
            logger.warning("%s: %s", options.site_name, error)
            if is_last_try:
                ticket.end(self._abandon(options, error, lock))
                return Result()
            again = replace(step, turn=step.turn + 1, failures=step.failures + 1)
            return Result(next=again, delay=RETRY_SECONDS)
        ending = f"; the run ended with exit code {result.report['exitCode']}" if result.report else ""
        seconds = time.monotonic() - began
        logger.info("%s: checked %d pages in %.1f s%s", options.site_name, result.pages, seconds, ending)
        if result.report:
            ticket.end(result.report)
        return result

    def _abandon(self, options: Options, error: SitecrawlError, lock: Lock) -> dict[str, Any] | str:
        def end() -> dict[str, Any] | str:
            if not isinstance(outcome := abandon(options, self._ticket, error), str):
                notify(options, outcome)
            return outcome

        try:
            return in_child(end, partial(self._hold, lock))
        except SitecrawlError:
            return str(error)

    def _hold(self, lock: Lock) -> None:
        lock.reacquire()
        if not self._ticket.is_wanted():
            raise UnwantedError

    def _pass_on(self, step: Step, result: Result) -> None:
        if result.batches:
            batches = [self._task.si(asdict(batch)) for batch in result.batches]
            chord(batches, self._task.si(asdict(step)), app=self._task.app).delay()
        else:
            # A worker holds a delayed step unacknowledged, so the delay must not make it overdue.
            self._queue(step, min(result.delay, self._redelivery / 3))

    def _queue(self, step: Step, delay: float) -> None:
        """Go to the back of the queue as the same task, so as to stay a part of its chord."""
        countdown = delay if delay > 0.2 else None
        self._task.signature_from_request(args=[asdict(step)], countdown=countdown).apply_async()
