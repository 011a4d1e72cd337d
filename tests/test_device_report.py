"""`evolute devices --test`, and a driver's limits."""

import pytest

pytestmark = pytest.mark.parametrize("device", ["opencl"], indirect=True)


def test_the_report_has_each_self_test_and_rate(evolute, device):
    listed = evolute.json("devices", "--test", "--device", device)["devices"]
    [checks] = [each["checks"] for each in listed if "checks" in each]
    assert all(check["passed"] for check in checks)
    remarks = {check["name"]: check["remark"] for check in checks}
    assert {"fitting in float32", "screening", "networks", "convolutions"} <= remarks.keys()
    assert "a second, and the CPU" in remarks["speed of evolving"]


def test_the_report_goes_on_after_a_failure(evolute, device):
    done = evolute.run("devices", "--test", "--device", device, fault="no-fitting", status=1)
    assert "FAILED  fitting in float32" in done.stdout
    assert "ok      networks" in done.stdout
    assert "opencl:0 failed a check" in done.stderr


def test_a_device_that_is_not_there_is_not_passed(evolute, device):
    done = evolute.run("devices", "--test", "--device", f"{device}:99", status=2)
    assert "there is no opencl:99" in done.stderr


def test_a_kernel_that_needs_larger_groups_says_so(evolute, device, rng, monkeypatch):
    if "pthread" not in evolute.run("devices").stdout:
        pytest.skip("only PoCL can be given a limit")
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", "64")
    monkeypatch.setenv("EVOLUTE_CACHE", str(evolute.folder / "cache"))
    table = evolute.table({"x": rng.normal(size=50), "y": rng.normal(size=50)})
    done = evolute.run("fit", table, "--model", "knn", "--device", device, status=1)
    assert "needs groups of 256 threads, and the device allows it 64" in done.stderr
