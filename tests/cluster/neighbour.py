"""Somebody else's Celery app. Its task notes each of its starts, and outlasts the test."""

import os
import time

from celery import Celery
from redis import Redis

app = Celery("neighbour", broker=os.environ["BROKER"])
app.conf.update(task_acks_late=True, worker_enable_remote_control=False)


@app.task(name="work")
def work():
    with Redis.from_url(os.environ["BROKER"]) as redis:
        redis.incr("starts")
    time.sleep(300)
