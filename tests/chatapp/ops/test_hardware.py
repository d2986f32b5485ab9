import pytest

from chatapp.base.hardware import GPU_SMALL, MEDIUM, SMALL, Hardware, default_model, detect

GIB = 1 << 30


@pytest.mark.parametrize(
    ("hardware", "model", "fallback"),
    [
        (Hardware(2, 32 * GIB), SMALL, None),
        (Hardware(8, 4 * GIB), SMALL, None),
        (Hardware(4, int(7.6 * GIB)), MEDIUM, None),
        (Hardware(8, 32 * GIB, gpu_memory=24 * GIB), GPU_SMALL, MEDIUM),
        (Hardware(8, 32 * GIB, gpu_memory=12 * GIB), f"{GPU_SMALL}-FP8", MEDIUM),
        (Hardware(2, 8 * GIB, gpu_memory=8 * GIB), MEDIUM, SMALL),
        (Hardware(2, 8 * GIB, gpu_memory=2 * GIB), SMALL, None),
    ],
)
def test_the_default_model_follows_the_hardware(hardware, model, fallback):
    choice = default_model(hardware)
    assert (choice.model, choice.fallback) == (model, fallback)


def test_a_containers_limits_count(tmp_path):
    unlimited = detect(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert detect(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text(f"{GIB}\n")
    assert (detect(tmp_path).cores, detect(tmp_path).memory) == (1, GIB)
