"""The output folder: one writer at a time, and never a change to a file that amrjax did not write."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from amrjax.batch.stored import FORMAT_VERSION, RECORD, read_versioned
from amrjax.errors import InputError, some
from amrjax.runtime.storage import checksum, file_checksum, write_atomically


class OutputError(OSError):
    """The output folder cannot be written, as when its disk is full. Finished shards are kept."""


class Folder:
    """Outputs lie at the top. ``.amrjax`` holds the lock, the shards, and each output's hash."""

    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / ".amrjax"
        self.shards, self._staging = self.private / "shards", self.private / "staging"
        self._ledger = self.private / "owned.json"
        self._lock: FileLock | None = None
        self._staged: dict[str, str] = {}

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"Cannot write to {str(self.path)!r}: {error.strerror or error}. Free some space or check "
                "the folder's permissions, and run again. Finished shards are kept."
            ) from error

    def lock(self) -> None:
        """Take the folder until `release`, or until this process dies."""
        if self._lock is not None:
            return
        with self._writing():
            for folder in (self.private, self.shards, self._staging):
                folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.private / "lock", timeout=0)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(f"Another run is using {str(self.path)!r}. Wait for it to end.") from None
            self._lock = lock
            self._clear_staging()

    def release(self) -> None:
        if self._lock is not None:
            with suppress(OSError):  # the next run clears it too
                self._clear_staging()
            self._lock.release()
            self._lock = None

    def _clear_staging(self) -> None:
        for file in self._staging.glob("*.amrjax-part"):
            file.unlink()

    def _owned(self) -> dict[str, list[str]]:
        """Return the hashes that each of our outputs may have."""
        owned = read_versioned(self._ledger).get("files", {}) if self._ledger.exists() else {}
        return {name: hashes for name, hashes in owned.items() if Path(name).name == name}

    def is_output(self, file: Path) -> bool:
        """Whether ``file`` is one that an earlier run left here."""
        file, top = file.resolve(), self.path.resolve()
        return file.is_relative_to(top / self.private.name) or (
            file.parent == top and file.name in self._owned()
        )

    def check(self, names: Collection[str]) -> dict[str, str]:
        """Refuse if writing ``names`` would replace another's file. Return ours, with their hashes."""
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError(f"The output {str(self.path)!r} is not a folder. Choose another.")
        for folder in (self.private, self.shards, self._staging):
            if folder.is_symlink() or folder.is_file():
                raise InputError(
                    f"{str(folder)!r} was not made by amrjax. Move it, or choose another output."
                )
        ours = {
            name: digest
            for name, hashes in self._owned().items()
            if (file := self.path / name).is_file()
            and not file.is_symlink()
            and (digest := file_checksum(file)) in hashes
        }
        if foreign := [
            repr(name) for name in names if name not in ours and os.path.lexists(self.path / name)
        ]:
            if (record := self.path / RECORD).is_file() and b'"format_version"' in record.read_bytes():
                read_versioned(record)  # a later amrjax's folder is refused as that
            raise InputError(
                f"Will not replace {some(foreign)} in {str(self.path)!r}: amrjax did not write it, or it "
                "was edited since. Move it away, or choose another output."
            )
        return ours

    def strays(self, names: Collection[str]) -> list[str]:
        """Return the outputs beyond ``names`` that were edited since, and so will stay."""
        ours = self.check(())
        earlier = (name for name in self._owned() if name not in ours and name not in names)
        return [name for name in earlier if os.path.lexists(self.path / name)]

    def _part(self, name: str) -> Path:
        return self._staging / f"{name}.amrjax-part"

    def write(self, target: Path, content: bytes) -> None:
        """Write one of the private files, whole or not at all."""
        with self._writing():
            write_atomically(target, content, drafts=self._staging)
            _sync(target.parent)

    def stage(self, name: str, content: bytes) -> str:
        """Put an output on the disk, out of sight until `publish`. Return its hash."""
        with self._writing():
            write_atomically(self._part(name), content)
        self._staged[name] = checksum(content)
        return self._staged[name]

    def publish(self) -> None:
        """Replace the last run's outputs with the staged ones.

        The old ones all go before a new one comes, and the record is first out and last in. So after a kill
        at any point the folder mixes no two runs, and has a record only if it is whole.
        """
        old, new = self.check(self._staged), self._staged
        self._record_owned(
            {name: sorted({run[name] for run in (old, new) if name in run}) for name in old | new}
        )
        same = {name for name in old if old[name] == new.get(name) and name != RECORD}
        with self._writing():
            for name in sorted(old.keys() - same, key=lambda name: name != RECORD):
                (self.path / name).unlink()
            _sync(self.path)
            for name in sorted(new.keys() - same, key=lambda name: name == RECORD):
                os.replace(self._part(name), self.path / name)
            _sync(self.path)
        # The wider ledger stays true, so a disk that fills only now has cost nothing.
        with suppress(OutputError):
            self._record_owned({name: [digest] for name, digest in new.items()})

    def _record_owned(self, files: dict[str, list[str]]) -> None:
        self.write(self._ledger, json.dumps({"format_version": FORMAT_VERSION, "files": files}).encode())


def _sync(folder: Path) -> None:
    """Make renames outlast a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
