"""Takes away what a process on Windows lacks."""

import asyncio
import os

import pytest


@pytest.fixture
def like_windows(monkeypatch):
    def refuse(*_, **__):
        raise NotImplementedError

    for name in ("subprocess_exec", "connect_read_pipe", "connect_write_pipe", "add_signal_handler"):
        monkeypatch.setattr(asyncio.SelectorEventLoop, name, refuse)
    for name in ("killpg", "fork", "setsid", "sched_getaffinity"):
        monkeypatch.delattr(os, name, raising=False)
