import pickle
import subprocess
import sys

import pytest

from bowl import outcome, tuner
from support import ROOT, wait_for

# It follows the bowl's own text, so that the functions lie in the user's script, which no node can import.
DRIVER = """
import pickle, submitit

executor = submitit.AutoExecutor("logs", cluster="slurm")
executor.update_parameters(timeout_min=5, cpus_per_task=1)
done = tuner(budget=10, workers=2, executor=executor, folder="tuning")
print(done.remaining)
open("outcome.pickle", "wb").write(pickle.dumps(outcome(done.run())))
"""


@pytest.mark.slow
@pytest.mark.parametrize("slurm", ["plain"], indirect=True)
def test_a_tuner_on_slurm_whose_driver_is_killed_gives_the_undisturbed_result(slurm, tmp_path):
    (tmp_path / "tune.py").write_text((ROOT / "tests/bowl.py").read_text() + DRIVER)
    driver = subprocess.Popen([*slurm.prefix, sys.executable, "tune.py"], cwd=tmp_path)
    try:
        wait_for(lambda: (tmp_path / "tuning/tuner.pickle").exists() and slurm.queue(), pause=0.2)
    finally:
        driver.kill()
        driver.wait()
    assert 0 < int(slurm.call(sys.executable, "tune.py", cwd=tmp_path).split()[0]) < 5  # The timesteps left.
    assert pickle.loads((tmp_path / "outcome.pickle").read_bytes()) == outcome(tuner(budget=10, workers=2).run())
    assert len(list(tmp_path.glob("logs/*_result.pkl"))) >= 9
    slurm.clear()
