from chatapp.base.hardware import detect

GIB = 1 << 30


def test_a_containers_limits_count(tmp_path):
    unlimited = detect(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert detect(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text(f"{GIB}\n")
    assert (detect(tmp_path).cores, detect(tmp_path).memory) == (1, GIB)
