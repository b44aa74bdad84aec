import pytest

from support import UNREPORTED, call, experiment


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """An experiment of six cells that checkpoints often, and the folder of a run on one worker that shared nothing."""
    folder = tmp_path_factory.mktemp("grid")
    approaches, top = ["baseline", "onmar-xgb", "offmar-knn"], {"checkpoint_minutes": 0.001}
    file = experiment(
        folder, runs=2, approaches=approaches, timesteps=16, population=12, generations=3, theta_p=0.7, top=top
    )
    alone = folder / "alone.toml"
    alone.write_text("share_work = false\n" + file.read_text())
    call(*UNREPORTED, "run", alone, "--out", folder / "out", "--workers", 1)
    return file, folder / "out"
