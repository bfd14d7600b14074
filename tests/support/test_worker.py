import os

import pytest

from kernelcheck import UsageError
from kernelcheck.support.worker import Worker, WorkerError


@pytest.fixture
def call():
    with Worker() as worker:
        yield lambda *request, seconds=60: worker.call(*request, time_limit_seconds=seconds)


def test_printing_does_not_disturb_the_replies(call):
    assert call("os:write", 1, b"noise") == 5
    assert call("os:getpid") != os.getpid()


def test_a_crash_or_a_hang_is_an_error_and_the_next_call_works(call):
    with pytest.raises(WorkerError, match="ended with status"):
        call("os:abort")
    with pytest.raises(WorkerError, match="did not finish"):
        call("time:sleep", 600, seconds=0.2)
    assert call("math:sqrt", 9) == 3


def test_our_errors_pass_through_and_others_become_one_line(call):
    with pytest.raises(UsageError, match="unknown device"):
        call("kernelcheck.devices.lookup:find_devices", "nothing")
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        call("operator:truediv", 1, 0)


def test_the_current_folder_is_not_imported_from(call, write, monkeypatch):
    monkeypatch.chdir(write("pickle.py", "raise SystemExit(9)").parent)
    assert call("math:sqrt", 9) == 3
