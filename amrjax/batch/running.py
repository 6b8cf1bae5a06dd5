"""`run`: plan, compute what is missing, and publish."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from amrjax.batch.config import load_config
from amrjax.batch.executors import Executor, open_executor
from amrjax.batch.folder import Folder
from amrjax.batch.journal import Journal
from amrjax.batch.outputs import Computed, output_names, write_outputs
from amrjax.batch.planning import Preview, make_plan
from amrjax.batch.shards import Shard, Store
from amrjax.batch.stored import IncompleteRun, Run, open_run
from amrjax.errors import InputError
from amrjax.options import flag
from amrjax.runtime.chunks import progress_bar


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    scheduler: Any = None,
    dry_run: bool = False,
    device: str | None = None,
    progress: bool | None = None,
) -> Run | Preview:
    """Run every analysis of a config, and write its tables, ``run.json`` and ``report.html``.

    Whatever the output folder holds of the work already is not done again. docs/batch.md lists the keys.

    Parameters
    ----------
    config : path or dict
        A TOML file, whose paths start from its own folder, or the same as a dict.
    scheduler : str, distributed.Client or cluster, optional
        The Dask cluster to compute on. By default, this machine.
    dry_run : bool
        Whether only to read, check and count, and to write nothing.
    device : str, optional
        ``"cpu"``, ``"gpu"`` or ``"gpu:1"``, as each worker understands it. By default the config's, or else
        all of JAX's own.
    progress : bool, optional
        Whether long work shows a progress bar. By default it does on a terminal.

    Returns
    -------
    Run, or Preview after a dry run

    Raises
    ------
    InputError
        If the config or the data are at fault, or the folder is in use or has another's file in the way.
    amrjax.batch.IncompleteRun
        If a shard failed, once everything else is written.
    amrjax.batch.OutputError
        If the folder cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> analysis = {"name": "wards", "regimens": ["AMC", "AMC + GEN"], "by": "ward"}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     done = run({"input": {"example": "isolates"}, "output": folder, "wisca": [analysis]})
    ...     done.tables["wards"].shape
    (6, 11)
    """
    journal, dry_run = Journal(), flag("dry_run", dry_run)
    with journal.noting():
        settings = load_config(config)
    device = settings.device if device is None else device
    if not isinstance(device, str | None):
        raise InputError(f"Workers find their own devices, so name it, as in 'gpu:1', and not {device!r}.")
    folder = Folder(settings.output)
    with ExitStack() as stack:
        stack.callback(folder.release)
        names = output_names(settings)
        # A folder that is new is made only once the input has proved sound.
        if not dry_run and folder.private.is_dir() and not folder.private.is_symlink():
            folder.lock()
        folder.check(names)
        executor = None if dry_run and scheduler is not None else open_executor(scheduler, device, stack)
        plan = make_plan(settings, folder, journal, device, local=scheduler is None)
        if not dry_run:
            folder.lock()
        with journal.timing("resume"):
            store = Store(folder, {key for planned in plan.analyses for key in planned.all_keys})
            shards = plan.shards(store)
        if dry_run or executor is None:
            return plan.preview(store, shards)
        with journal.timing("compute"):
            computed = Computed("local" if scheduler is None else "dask")
            _compute(shards, executor, store, computed, progress)
        write_outputs(settings, plan, store, computed, folder, journal)
        store.tidy()
        finished = open_run(folder.path)
    if computed.failures:
        raise IncompleteRun(finished)
    return finished


def _compute(
    shards: list[Shard], executor: Executor, store: Store, computed: Computed, progress: bool | None
) -> None:
    """Store each shard as it finishes. One that fails in part keeps the units that succeeded."""
    with progress_bar(len(shards), "Shards", progress) as bar:
        for shard, (results, error, device) in executor(shards):
            if results:
                store.save(results)
            if error is None:
                computed.devices[str(device)] += 1
            else:
                failed = len(shard.keys) - len(results)
                computed.failures.append({"analysis": shard.analysis, "fits": failed, "error": error})
            bar.update()
