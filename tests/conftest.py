import os
from pathlib import Path

import pytest
from hypothesis import settings

from kernelcheck.cli.main import main
from kernelcheck.compilers.cuda import toolkits
from kernelcheck.devices import database
from kernelcheck.retuning.workers import kept_running
from kernelcheck.support.cache import FOLDER_VARIABLE
from tests.builders import cuda_driver, suggestions

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Modules built here must hold CUDA source even on a machine that has a CUDA driver.
os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"


def _use_toolkits(monkeypatch, found):
    monkeypatch.setattr(toolkits, "find_toolkits", lambda: found)


@pytest.fixture(scope="session", autouse=True)
def _wheels_alone():
    """Most users have no CUDA toolkit, so the tests may not lean on one."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        _use_toolkits(monkeypatch, list(toolkits._wheel_toolkits()))
        yield


@pytest.fixture(scope="session", autouse=True)
def _shared_workers(tmp_path_factory):
    """Keep the workers from test to test, and the user's own cache and profiles out of them all."""
    with pytest.MonkeyPatch.context() as monkeypatch, kept_running():
        monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv(database.FOLDER_VARIABLE, str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(autouse=True)
def _suggested_commands_work(tmp_path_factory):
    """Run every command that a scan in any test ends a `fix:` line with."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        commands = suggestions.record(monkeypatch, tmp_path_factory)
        yield
    suggestions.run(commands)


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def own_profiles(tmp_path, monkeypatch):
    """The folder of the user's own profiles, which does not exist yet."""
    monkeypatch.setenv(database.FOLDER_VARIABLE, str(tmp_path / "config"))
    return tmp_path / "config/devices"


@pytest.fixture(scope="session")
def standin_folder(tmp_path_factory):
    return cuda_driver.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def standin_gpu(standin_folder, monkeypatch):
    """New processes find a CUDA driver with one RTX 4090."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(standin_folder), prepend=os.pathsep)


@pytest.fixture
def use_toolkits(monkeypatch):
    return lambda found: _use_toolkits(monkeypatch, found)


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def small_device(write):
    """A profile with these limits, and otherwise those of a GTX 1080 or an Adreno."""

    def profile(shared_bytes=32768, threads=1024, api="opencl", **others):
        limits = {
            "shared_bytes_per_block": shared_bytes,
            "max_threads_per_block": threads,
            **others,
        }
        base = "gtx-1080" if api == "cuda" else "adreno-650"
        lines = [f"{api}.{key} = {value}" for key, value in limits.items()]
        text = "\n".join(["format_version = 1", f'extends = "{base}"', *lines])
        return write(f"small-{shared_bytes}-{threads}.toml", text)

    return profile


@pytest.fixture
def run(capsys):
    """Run the command. Gives its exit code, its standard output and its standard error."""

    def run_command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run_command


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """The folder of the example's conv.json, conv.so and conv.dll."""
    import build_conv

    folder = tmp_path_factory.mktemp("story")
    build_conv.main(folder)
    return folder


@pytest.fixture(scope="session")
def source_data():
    if "KERNELCHECK_TEST_DATA" not in os.environ:
        pytest.skip("KERNELCHECK_TEST_DATA does not name the folder of source tables")
    return Path(os.environ["KERNELCHECK_TEST_DATA"])
