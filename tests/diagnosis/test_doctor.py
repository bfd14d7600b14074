import json


def abilities(run):
    status, out, _ = run("doctor", "--format", "json")
    assert status == 0
    return {each["name"]: each for each in json.loads(out)["abilities"]}


def test_what_is_found(run):
    found = abilities(run)
    assert "ptxas 12.9 (sm_50 to" in found["ptxas"]["found"]
    assert "local:" in found["OpenCL devices"]["found"]


def test_what_is_missing_comes_with_its_command(run, use_toolkits):
    use_toolkits([])
    assert abilities(run)["NVRTC"]["remedy"] == 'pip install "gpu-kernelcheck[cuda]"'
    assert (
        'ptxas: missing\n  for PTX\n  add: pip install "gpu-kernelcheck[cuda]"' in run("doctor")[1]
    )
