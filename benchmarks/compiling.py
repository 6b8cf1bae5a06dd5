"""Launches, waits for the host and memory of every accelerator program, compiled for an H100 with no card.

It needs JAX's CUDA plugin: ``pip install ".[cuda]"``.
"""

import time
from importlib.metadata import packages_distributions
from typing import Any
from unittest.mock import patch

import jax
from jax.experimental import topologies

from amrjax.mixture.inference import nuts
from amrjax.mixture.inference.placement import Placement, usual_batch
from amrjax.runtime import xla_cpu
from amrjax.runtime.devices import repeatable
from benchmarks import programs
from benchmarks.launches import count_launches
from benchmarks.timing import Figures

_H100 = {
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 84_929_347_584,
    "memory_bandwidth": 3_352_320_000_000,
    "cuda_compute_capability": "{ major: 9 }",
}


def _h100() -> Any:
    facts = " ".join(f"{name}: {value}" for name, value in _H100.items())
    versions = "dnn_version_info { major: 9 minor: 7 } runtime_version { major: 12 minor: 8 }"
    name = 'device_description_str: "NVIDIA H100 80GB HBM3"'
    target = f'gpu_device_info {{ {facts} }} platform_name: "CUDA" {versions} {name}'
    return topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1").devices[0]


def _counted(program: programs.Program, device: Any) -> Figures:
    sharding = jax.sharding.SingleDeviceSharding(device)
    arguments = jax.tree.map(lambda x: programs.Shape(x.shape, x.dtype, sharding=sharding), program.arguments)
    start = time.perf_counter()
    compiled = jax.jit(program.function).lower(*arguments).compile(repeatable("gpu"))
    whole, memory = count_launches(compiled.as_text()), compiled.memory_analysis()
    figures = {
        "launches": whole.total("launches"),
        "waits": whole.total("waits"),
        "argument_mb": memory.argument_size_in_bytes / 1e6,
        "working_mb": (memory.temp_size_in_bytes + memory.output_size_in_bytes) / 1e6,
        "compile_seconds": time.perf_counter() - start,
    }
    if program.name == "advance":
        step = max(
            (loop for loop in whole.walk() if loop.turns == nuts.ROUND),
            key=lambda loop: loop.total("launches"),
        )
        figures |= {"step_launches": step.total("launches"), "step_waits": step.total("waits")}
    return figures


def run(quick: bool, device: str) -> dict[str, Any]:
    if not any(name.startswith("jax_cuda") for name in packages_distributions()):
        return {"missing": "skipped: JAX's CUDA plugin is not installed"}
    h100, figures = _h100(), {}
    with patch.object(xla_cpu, "_on_cpu", return_value=False), jax.default_matmul_precision("highest"):
        figures["WISCA"] = {program.name: _counted(program, h100) for program in programs.wisca()}
        for drugs in (2,) if quick else (2, 5):
            batch = usual_batch(joint=drugs > 2, accelerator=True)
            where = Placement(h100, fits=4 * batch, batch=batch, lanes=4 * batch, threads=1, rounds=1)
            with jax.enable_x64(True):
                counts = {program.name: _counted(program, h100) for program in programs.mixture(drugs, where)}
            figures[f"{where.fits:,} fits of {drugs} drugs"] = counts
    return figures
