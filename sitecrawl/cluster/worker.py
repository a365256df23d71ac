"""A Celery worker with one task: take a turn at a run, and queue what follows it."""

import logging
import os
import socket
import time
import warnings
from contextlib import closing, suppress
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from typing import Any, NoReturn

from celery import Task, chord, signals  # type: ignore[import-untyped]
from celery.concurrency.thread import TaskPool  # type: ignore[import-untyped]
from celery.exceptions import Ignore, Reject, SecurityWarning  # type: ignore[import-untyped]
from redis.exceptions import LockError
from redis.lock import Lock

from sitecrawl.cluster.broker import OUTAGES, TASK, Broker
from sitecrawl.cluster.keyring import Keyring
from sitecrawl.cluster.ticket import LEAD, Ticket, abandon
from sitecrawl.cluster.turns import Assignment, Result, Step
from sitecrawl.config import Options
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.report.webhook import notify
from sitecrawl.runner import Crawl, Runner, trace_settings
from sitecrawl.store import open_store

logger = logging.getLogger(__name__)
TRIES = 3  # of a step that keeps failing
RETRY_SECONDS = 1
MIN_DELAY_SECONDS = 0.2  # a shorter wait is not worth a timer in Celery
OUTAGE_TRIES = 8  # to reach Redis, before a step goes back to the queue
STEP_SPIDER = "sitecrawl.cluster.spider.StepSpider"
LOG_FORMAT = "%(asctime)s %(message)s"


def serve(keyring: Keyring, concurrency: int, redelivery: float) -> int:
    """Work until SIGTERM or Ctrl-C, which let the turns under way end. Return the exit code."""
    broker = Broker(keyring.own.broker or "")
    with open_store(keyring.own.store_location) as store:
        greeting = f"Ready: steps from {broker.location}, pages to {store.location}, {concurrency} at once"
    _set_up_logging()
    runner = Runner({"LOG_FORMAT": LOG_FORMAT})
    _register(broker, keyring, runner, redelivery)
    broker.celery.conf.broker_transport_options |= {
        "visibility_timeout": redelivery,
        "unacked_restore_interval": redelivery / 8,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": max(int(redelivery / 4), 1),  # a worker may die while it holds this
    }
    broker.celery.conf.worker_cancel_long_running_tasks_on_connection_loss = False
    signals.worker_ready.connect(lambda **_: logger.info(greeting), weak=False)
    worker = broker.celery.Worker(
        hostname=f"sitecrawl-{os.getpid()}@{socket.gethostname()}",
        pool_cls=StepThreads,
        concurrency=concurrency,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    with closing(runner):
        worker.start()
    return int(worker.exitcode or 0)


class StepThreads(TaskPool):  # type: ignore[misc]
    """Threads are enough, as each only waits for its crawl in the runner."""

    def terminate_job(self, *_: object) -> NoReturn:
        """Called on a second Ctrl-C, or SIGQUIT. A thread cannot be killed, so end as if the worker were."""
        os._exit(Exit.FAILED)


def _set_up_logging() -> None:
    # With a receiver, Celery leaves logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    warnings.simplefilter("ignore", SecurityWarning)  # as root, it asks for a --uid flag that we lack
    logging.basicConfig(format=LOG_FORMAT, force=True)
    logging.getLogger("sitecrawl").setLevel(logging.INFO)


class TurnState(StrEnum):
    BEGUN = "begun"
    PASSED_ON = "passed on"  # what follows it is queued


class UnwantedError(Exception):
    """The run was cancelled, or has ended in another process."""


def _register(broker: Broker, keyring: Keyring, runner: Runner, redelivery: float) -> None:
    @broker.celery.task(name=TASK, bind=True, shared=False)  # type: ignore[untyped-decorator]
    def step(task: Task, message: dict[str, Any]) -> None:
        ticket = Ticket(broker, message["token"])
        delivery = Delivery(task, ticket, Step(**message), keyring, runner, redelivery)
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
    A task that returns counts as done in its chord, so one that has queued its next turn raises Ignore.
    """

    def __init__(
        self, task: Task, ticket: Ticket, step: Step, keyring: Keyring, runner: Runner, redelivery: float
    ) -> None:
        self._task, self._ticket, self._step, self._keyring = task, ticket, step, keyring
        self._runner = runner
        self._redelivery = redelivery
        self._name = f"{task.request.id}:{step.turn}"  # under which Redis notes how far this turn came

    def handle(self) -> None:
        ticket, step = self._ticket, self._step
        if not ticket.is_wanted():
            return
        if ticket.recall(self._name) == TurnState.PASSED_ON:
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
            ticket.keep_for_a_day(self._name, TurnState.PASSED_ON)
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
        ticket.keep_for_a_day(self._name, TurnState.BEGUN)
        # A turn starts pages for only half the time, so that it has ended before its step is overdue.
        assignment = Assignment(step, options, self._redelivery / 2, is_repeat, is_last_try)
        crawl = Crawl(
            {"_assignment": assignment},
            settings=trace_settings(ticket.get("trace")[0] or {}),
            spider=STEP_SPIDER,
            resume_arguments={"_assignment": replace(assignment, is_repeat=True)},
            grace_seconds=0,
            on_tick=partial(self._hold, lock),
        )
        try:
            result: Result = self._runner.run(crawl)
        except SitecrawlError as error:
            logger.warning("%s: %s", options.site_name, error)
            if is_last_try or isinstance(error, UsageError):
                ticket.end(self._abandon(options, error))
                return Result()
            again = replace(step, turn=step.turn + 1, failures=step.failures + 1)
            return Result(next=again, delay=RETRY_SECONDS)
        ending = f"; the run ended with exit code {result.report['exitCode']}" if result.report else ""
        seconds = time.monotonic() - began
        logger.info("%s: checked %d pages in %.1f s%s", options.site_name, result.pages, seconds, ending)
        if result.report:
            ticket.end(result.report)
        return result

    def _abandon(self, options: Options, error: SitecrawlError) -> dict[str, Any] | str:
        try:
            outcome = abandon(options, self._ticket, error)
        except SitecrawlError:
            return str(error)
        if not isinstance(outcome, str):
            notify(options, outcome)
        return outcome

    def _hold(self, lock: Lock) -> None:
        """Renew the step's lock. Raises, and so stops the crawl, if that is lost or the run is cancelled."""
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
        countdown = delay if delay > MIN_DELAY_SECONDS else None
        self._task.signature_from_request(args=[asdict(step)], countdown=countdown).apply_async()
