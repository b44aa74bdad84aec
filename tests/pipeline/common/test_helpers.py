import multiprocessing
import os
import signal
import sys
import time

import pytest

from onmar.pipeline.common.helpers import shared_out

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Helpers are forked only on Linux.")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("onmar.pipeline.common.helpers.available_cores", lambda: 2)
    monkeypatch.setattr("onmar.pipeline.common.helpers.available_memory", lambda: 2**40)


def test_helpers_do_the_work_and_the_results_keep_their_order():
    results = shared_out(lambda item: (item, os.getpid()), range(9), most_helpers=2)
    assert [item for item, _ in results] == list(range(9))
    assert os.getpid() not in {pid for _, pid in results}


def test_a_helpers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        shared_out(lambda item: 1 / item, [2, 1, 0, 3], most_helpers=2)


def test_ctrl_c_pressed_twice_drops_the_rest_and_leaves_no_helper(tmp_path):
    def work(item):
        (tmp_path / str(item)).touch()
        for _ in range(2):
            time.sleep(0.05)
            if item == 0:
                os.kill(os.getppid(), signal.SIGINT)

    others = set(multiprocessing.active_children())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            shared_out(work, range(200), most_helpers=2)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert set(multiprocessing.active_children()) <= others
    assert len(list(tmp_path.iterdir())) < 200
