"""Registers the backend, and keeps the one session that all of a process's groups share."""

import atexit
import os
from functools import partial
from typing import Any

import torch.distributed as dist

from ..errors import RunError
from ..protocol import Report
from ..shim.environment import open_session
from ..shim.session import Session
from ..sources import Connect
from .torch_group import Group


class Backend:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._session: Session | None = None
        self._groups: list[Group] = []
        self._process = os.getpid()
        dist.Backend.register_backend(
            "swot", self._create_group, extended_api=True, devices=["cpu", "cuda"]
        )
        atexit.register(self._close)

    def report(self) -> Report:
        if self._session is None:
            raise RunError('there is no report before init_process_group("swot")')
        return self._session.report()

    def _create_group(self, options: Any, _: object) -> Group:
        nodes = list(options.global_ranks_in_group or range(options.group_size))
        if not self._groups:
            rank, self._process = nodes[options.group_rank], os.getpid()
            collect = partial(_collect, options.store, rank, len(nodes))
            self._session = open_session(rank, len(nodes), self._connect, collect)
        assert self._session
        group = Group(self._session, options, nodes, self._on_shutdown)
        self._groups.append(group)
        return group

    def _on_shutdown(self, group: Group) -> None:
        if group in self._groups[:1]:
            self._close()
        elif group in self._groups:
            self._groups.remove(group)  # or its connections would stay open

    def _close(self) -> None:
        groups, self._groups = self._groups, []
        if groups and self._session and self._process == os.getpid():  # not in a forked child
            for group in groups:
                group.drain()
            self._session.close()


def _collect(store: Any, rank: int, size: int, log: bytes) -> list[bytes]:
    """The store limits the size of a value, so a log goes in parts."""
    part_bytes = 2**22
    parts = [log[start : start + part_bytes] for start in range(0, len(log), part_bytes)]
    for number, part in enumerate(parts):
        store.set(f"log/{rank}/{number}", part)
    store.set(f"log/{rank}", str(len(parts)))
    return [
        b"".join(store.get(f"log/{other}/{n}") for n in range(int(store.get(f"log/{other}"))))
        for other in range(0 if rank else size)
    ]
