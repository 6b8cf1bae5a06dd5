"""Files as people save them, by their content and not their extension, to a sheet."""

from amrjax.isolates.io.files.sources import Source, load

__all__ = ["Source", "load"]
