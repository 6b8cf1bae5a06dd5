"""Workarounds for XLA's CPU compiler. None changes a result by more than rounding."""


def single_threaded(platform: str) -> dict[str, str] | None:
    """Return compiler options that keep a program on one core, for callers that run one on each core."""
    return {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"} if platform == "cpu" else None
