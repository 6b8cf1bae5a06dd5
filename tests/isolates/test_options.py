import subprocess
import sys

import pytest

from amrjax import InputError
from amrjax.isolates.drugs import regimen_agents
from amrjax.isolates.options import Breakpoints, Contaminants, FirstIsolates, Periods


@pytest.mark.parametrize(
    ("step", "given", "message"),
    [
        (Breakpoints, {"file": "absent.csv", "site": 3}, "site must be text"),
        (FirstIsolates, {"method": "episod"}, "Did you mean 'episode'"),
        (FirstIsolates, {"episode_days": 0}, "episode_days must be"),
        (Contaminants, {"keep": ["CoNS", "Nonsuchia"]}, "'Nonsuchia', which is not known"),
        (Periods, {"starts": 2010}, "as a list"),
        (Periods, {"years": 5, "starts": [2010]}, "not both"),
    ],
)
def test_a_step_checks_its_options_without_isolates(step, given, message):
    with pytest.raises(InputError, match=message):
        step(**given)


def test_the_options_load_without_numpy():
    code = "import sys, amrjax.isolates.options; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_regimen_without_a_table():
    assert regimen_agents("amoxicillin + clavulanic acid + Newmycin + AMC") == ("AMC", "Newmycin")
    with pytest.raises(InputError, match="can mean"):
        regimen_agents("AMC + CFZ")
