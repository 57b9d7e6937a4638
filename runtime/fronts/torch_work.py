"""A call under way, as torch.distributed expects to hold it."""

from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist


class Work(dist.Work):
    def __init__(self, tensors: list[torch.Tensor], source: int | None) -> None:
        super().__init__()
        self.outcome: Future[None] = Future()
        self.source = source
        self._tensors = tensors

    def wait(self, timeout: timedelta | None = None) -> bool:
        """As in torch, a timeout of zero is none."""
        self.outcome.result(timeout.total_seconds() if timeout else None)
        return True

    def is_completed(self) -> bool:
        return self.outcome.done()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self.outcome.exception() if self.outcome.done() else None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._tensors

    def get_future(self) -> torch.futures.Future[Any]:
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an error raised in a callback is one to DDP; `set_exception` would pass for a value.
        future = ended.then(lambda _: self.result())
        self.outcome.add_done_callback(lambda _: ended.set_result(None))
        return future

    def _source_rank(self) -> int:
        self.wait()
        assert self.source is not None
        return self.source

    source_rank = _source_rank
