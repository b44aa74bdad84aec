import pytest

from support import UNREPORTED, call, experiment


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """An experiment of six cells that checkpoints often, and the folder of its undisturbed run on one worker."""
    folder = tmp_path_factory.mktemp("grid")
    approaches, top = ["baseline", "onmar-xgb", "offmar-knn"], {"checkpoint_minutes": 0.001}
    file = experiment(
        folder, runs=2, approaches=approaches, timesteps=16, population=12, generations=3, theta_p=0.7, top=top
    )
    call(*UNREPORTED, "run", file, "--out", folder / "out", "--workers", 1)
    return file, folder / "out"
