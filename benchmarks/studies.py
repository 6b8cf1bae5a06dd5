"""Every study by name. Each function takes ``quick`` and a device, and is imported only where it runs."""

from typing import NamedTuple


class Study(NamedTuple):
    """``cases`` lists what to measure. The weights divide the time among studies and devices."""

    cases: str
    on_cpu: float = 1
    on_accelerator: float = 1  # 0 for work that no device takes part in
    accelerator_last: bool = False  # where amrjax would not choose one, so it must not take others' time


MINUTES = 7.5  # the suite's budget
# The screen comes last, because it can use whatever time is left.
SUITE = {
    "wisca": Study("wisca:by_strata", 45, 75),
    "wisca-shapes": Study("wisca:by_shape", 30, 25),
    "comparison": Study("wisca:comparison", 15, 15),
    "startup": Study("startup:cases", 40, 0),
    "reading": Study("reading:cases", 20, 0),
    "batch": Study("batch:small", 15, 15),
    "pair": Study("mixture:pair", 20, 30, accelerator_last=True),
    "joint": Study("mixture:joint", 40, 30, accelerator_last=True),
    "screen": Study("mixture:screens", 50, 110),
}
SPEED = SUITE | {
    "screen-real": Study("mixture:real_screens", 100, 100),
    "batch-large": Study("batch:large", 100, 100),
    "joint-large": Study("mixture:joint_large", 100, 100, accelerator_last=True),
    "joint-cryptic": Study("mixture:joint_cryptic", 300, 300, accelerator_last=True),
}
# These return their figures whole, which are stored in a file of their own.
WHOLE = {
    "stan": "alternatives:against_stan",
    "stan-latent": "alternatives:against_latent_stan",
    "batching": "alternatives:batching",
    "h100": "compiling:run",
    "release": "release:against_release",
    "release-joint": "release:joint_against_release",
    "workarounds": "workarounds:gains",
    "calibration": "calibration:run",
    "masking": "masking:run",
    "recovery": "recovery:run",
    "panels": "panels:run",
    "joint-accuracy": "multidrug:accuracy",
    "joint-coverage": "multidrug:coverage",
}
STUDIES = SPEED | {name: Study(function, 300, 300) for name, function in WHOLE.items()}
