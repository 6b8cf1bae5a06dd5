"""`amrjax` and `python -m amrjax`."""

import gc
import os


def main() -> None:
    """Run the command line, as the whole of this process."""
    # The libraries make hundreds of thousands of lasting objects. Searching them for cycles, while they are
    # imported and again at exit, would take longer than a small analysis.
    gc.set_threshold(100_000)
    # JAX would take three quarters of each GPU's memory at once, and others may share the card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from amrjax.cli import app

    try:
        app(prog_name="amrjax")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
