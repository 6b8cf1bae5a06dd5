"""Run shards on this machine's devices or on a Dask cluster, through one function."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

from amrjax.batch.shards import Shard
from amrjax.errors import InputError
from amrjax.runtime.devices import Device, find_devices
from amrjax.runtime.storage import code_version

_busy: Counter[Device] = Counter()
_choosing = Lock()


class ShardResult(NamedTuple):
    results: dict[str, bytes]  # by the key of each unit that succeeded
    error: str | None  # the first, if any unit failed
    device: str | None


# Yields each shard with what `run_shard` made of it, as they finish.
Executor = Callable[[Sequence[Shard]], Iterator[tuple[Shard, ShardResult]]]


def _failed(error: BaseException) -> ShardResult:
    return ShardResult({}, f"{type(error).__name__}: {error}", None)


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


def run_shard(shard: Shard) -> ShardResult:
    """Compute a shard on one of this process's own devices."""
    try:
        if differing := [name for name, here in code_version().items() if shard.version.get(name) != here]:
            raise RuntimeError(f"This worker has another version of {', '.join(differing)} than the client.")
        with _least_busy(shard.device) as device:
            units = dict(zip(shard.keys, shard.units.compute([device], False), strict=True))
        errors = {key: str(result) for key, result in units.items() if isinstance(result, Exception)}
        results = {key: shard.units.to_bytes(result) for key, result in units.items() if key not in errors}
        return ShardResult(
            results,
            next(iter(errors.values()), None),
            f"{device.platform}:{device.id} ({device.device_kind})",
        )
    except Exception as error:  # reported with the shard, and the others go on
        return _failed(error)


def _on_threads(pool: ThreadPoolExecutor, shards: Sequence[Shard]) -> Iterator[tuple[Shard, ShardResult]]:
    futures = {pool.submit(run_shard, shard): shard for shard in shards}
    for future in as_completed(futures):
        yield futures.pop(future), future.result()


def _on_dask(client: Any, stack: ExitStack, shards: Sequence[Shard]) -> Iterator[tuple[Shard, ShardResult]]:
    import distributed

    futures = {client.submit(run_shard, shard, key=f"amrjax-{uuid4().hex}"): shard for shard in shards}
    stack.callback(lambda: [future.release() for future in futures])
    for future in distributed.as_completed(list(futures), loop=client.loop):
        try:
            result = future.result()
        except Exception as error:  # it killed its workers, or the scheduler has gone
            result = _failed(error)
        future.release()
        yield futures.pop(future), result


def open_executor(scheduler: Any, device: str | None, stack: ExitStack) -> Executor:
    """Return this machine, or the cluster that ``scheduler`` names, until ``stack`` closes."""
    if scheduler is None:
        pool = ThreadPoolExecutor(len(find_devices(device)))
        stack.callback(pool.shutdown, cancel_futures=True)
        return partial(_on_threads, pool)
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. Install it with pip install "amrjax[dask]".') from None
    try:
        if not isinstance(scheduler, Client):
            scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach the Dask scheduler {scheduler!r}: {error}") from None
    return partial(_on_dask, scheduler, stack)
