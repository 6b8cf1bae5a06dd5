"""Where, and at what precision, the kernels run."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, TypeAlias

import jax

from amrjax.errors import InputError

Device: TypeAlias = Any  # jax.Device, which is not a type that mypy accepts

_keeping = Event()


def user_device() -> str | Device | None:
    """Return the device that the user made JAX's default, if any."""
    return jax.config.values["jax_default_device"]


def find_devices(device: str | Device | None) -> list[Device]:
    """Return the local devices that ``"gpu"``, ``"gpu:1"`` or a ``jax.Device`` names.

    None names JAX's default device where the user has set one, and else all those of its default backend.
    """
    if isinstance(device := user_device() if device is None else device, jax.Device):
        return [device]
    # The first query starts every backend. If one cannot start, its error is the cause, and is left to show.
    default = jax.default_backend()
    platform, _, number = str(default if device is None else device).lower().partition(":")
    try:
        devices = jax.local_devices(backend=platform)
        return [devices[int(number)]] if number else list(devices)
    except (RuntimeError, ValueError, IndexError) as error:
        found = ", ".join(f"{default}:{number}" for number in range(len(jax.local_devices(backend=default))))
        raise InputError(f"There is no device {device!r}. JAX's own are {found}.") from error


def find_device(device: str | Device | None) -> Device:
    """Return the first of the devices that ``device`` names."""
    return find_devices(device)[0]


def choose_device(device: str | Device | None, workload: float) -> str | Device | None:
    """Return the device that the user named, if any. Else a ``workload`` under 1 stays on the CPU."""
    if device is None and user_device() is None and workload < 1:
        with suppress(InputError):  # JAX_PLATFORMS may leave the CPU out
            find_devices("cpu")
            return "cpu"
    return device


@contextmanager
def running_on(device: Device, *, float64: bool) -> Iterator[None]:
    """Set the device and precision for this thread alone. Matrix products never drop below float32."""
    with jax.default_device(device), jax.enable_x64(float64), jax.default_matmul_precision("highest"):
        yield


def repeatable(platform: str) -> dict[str, Any] | None:
    """Return compiler options under which two runs agree. A GPU would choose its kernels by timing them.

    Untuned, Triton's products of tiny matrices take over a minute to compile.
    """
    return {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False} if platform == "gpu" else None


def keep_compiled_programs() -> None:
    """Cache traced and compiled programs on disk, in the user's cache folder unless JAX has another."""
    from platformdirs import user_cache_path  # the models themselves do without it

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("amrjax") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # XLA's own caches would go there too, and a failure to write one fails the compilation.
    if "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES" not in os.environ:
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    # A cache that cannot be used costs only time, and JAX would say so for every program.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    _keeping.set()


def program_folder() -> Path | None:
    """Return where traced programs are kept, beside the compiled ones, or None if they are not."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    wanted = _keeping.is_set() and jax.config.values["jax_enable_compilation_cache"]
    return Path(folder, "traced") if wanted and folder and "://" not in folder else None
