"""Run shards on this machine's devices or on a Dask cluster, through one function."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

from amrjax.batch.digests import code_version
from amrjax.batch.shards import Failure, Shard
from amrjax.errors import InputError
from amrjax.runtime.devices import Device, find_devices

_busy: Counter[Device] = Counter()
_choosing = Lock()


class Done(NamedTuple):
    """Each unit's result or failure, and the device that gave them."""

    results: Sequence[bytes | Failure]
    device: str | None

    @classmethod
    def failed(cls, shard: Shard, error: BaseException) -> "Done":
        return cls([Failure.of(error)] * len(shard.keys), None)


@contextmanager
def _least_busy(name: str | None) -> Iterator[Device]:
    with _choosing:
        device = min(find_devices(name), key=_busy.__getitem__)
        _busy[device] += 1
    try:
        yield device
    finally:
        with _choosing:
            _busy[device] -= 1


def run_shard(shard: Shard) -> Done:
    """Compute a shard on one of this process's own devices."""
    try:
        if differing := [name for name, own in code_version().items() if shard.version.get(name) != own]:
            raise RuntimeError(f"This worker has another version of {', '.join(differing)} than the client.")
        with _least_busy(shard.device) as device:
            return Done(shard.compute(device), f"{device.platform}:{device.id} ({device.device_kind})")
    except Exception as error:  # reported with the shard, and the others go on
        return Done.failed(shard, error)


class Executor(Protocol):
    name: str

    def map(self, shards: Sequence[Shard]) -> Iterator[tuple[Shard, Done]]:
        """Yield each shard with what `run_shard` made of it, as they finish."""


class _Local:
    name = "local"

    def __init__(self, device: str | None, stack: ExitStack) -> None:
        self._pool = ThreadPoolExecutor(len(find_devices(device)))
        stack.callback(self._pool.shutdown, cancel_futures=True)

    def map(self, shards: Sequence[Shard]) -> Iterator[tuple[Shard, Done]]:
        futures = {self._pool.submit(run_shard, shard): shard for shard in shards}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()


class _Dask:
    name = "dask"

    def __init__(self, scheduler: Any, stack: ExitStack) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('A scheduler needs Dask. Install it with pip install "amrjax[dask]".') from None
        try:
            if not isinstance(scheduler, Client):
                scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach the Dask scheduler {scheduler!r}: {error}") from None
        self._client, self._stack = scheduler, stack

    def map(self, shards: Sequence[Shard]) -> Iterator[tuple[Shard, Done]]:
        import distributed

        submit = self._client.submit
        futures = {submit(run_shard, shard, key=f"amrjax-{uuid4().hex}"): shard for shard in shards}
        self._stack.callback(lambda: [future.release() for future in futures])
        for future in distributed.as_completed(list(futures), loop=self._client.loop):
            shard = futures.pop(future)
            try:
                done = future.result()
            except Exception as error:  # it killed its workers, or the scheduler has gone
                done = Done.failed(shard, error)
            future.release()
            yield shard, done


def open_executor(scheduler: Any, device: str | None, stack: ExitStack) -> Executor:
    """Return this machine, or the cluster that ``scheduler`` names, until ``stack`` closes."""
    return _Local(device, stack) if scheduler is None else _Dask(scheduler, stack)
