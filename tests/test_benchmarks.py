import json

import pytest

from benchmarks.__main__ import main


@pytest.mark.parametrize(
    "studies",
    [["wisca", "reading", "calibration"], ["mixture", "screen", "panels"]],
    ids=["wisca", "mixture"],
)
def test_benchmarks_run_and_record_the_machine(studies, tmp_path):
    main([*studies, "--quick", "--device", "cpu", "--output", str(tmp_path)])
    for name in studies:
        stored = json.loads((tmp_path / f"{name}-cpu-quick.json").read_text())
        assert (
            stored["machine"]["cores"] >= 1 and "jax" in stored["machine"]["versions"] and stored["figures"]
        )
