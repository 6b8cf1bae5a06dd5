import json

from benchmarks import reading


def test_the_reading_benchmark_runs():
    figures = json.loads(json.dumps(reading.run(quick=True)))
    assert figures["pandas_read_csv"]["rows_out"] == figures["isolates"]
    assert 0 < figures["read_and_first_isolates"]["rows_out"] < figures["isolates"]
