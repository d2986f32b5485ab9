"""Each wall, against files, listeners and processes that the test sets up."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from chatapp.tools.sandbox import folder, running, selftest
from chatapp.tools.sandbox.running import MB, Limits, run

ROOT = Path(__file__).parents[3]
# A byte in each block of a file that has no name
SCATTERED = """import os, tempfile, time
file = tempfile.TemporaryFile()
for block in range(2000): os.pwrite(file.fileno(), b"x", 4096 * block)
"""


def refused(code):
    result = run(code)
    return bool(result.fault) and "PermissionError" in result.output


def test_the_walls_hold_here(tmp_path):
    assert selftest.fault(tmp_path) == ""


def test_without_the_walls_every_probe_gets_through(tmp_path):
    with selftest.probing() as code:
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        printed = subprocess.check_output(
            [sys.executable, "-c", code], cwd=tmp_path, env=environment
        )
    assert len(json.loads(printed)) == 16


def test_a_wall_that_fails_is_named(tmp_path, monkeypatch):
    environment = running._environment
    monkeypatch.setattr(running, "_environment", lambda home: environment(home) | {"PATH": "/"})
    assert "could read Hearth's environment" in selftest.fault(tmp_path)


def test_it_stays_off_if_the_data_would_be_readable():
    assert "data folder is inside" in selftest.fault(Path(running.readable()[0], "data"))


def test_it_reads_a_table_and_returns_text_plots_and_files(tmp_path):
    table = tmp_path / "stored"
    table.write_text("town,sold\nOslo,3\nBern,4\n")
    code = """
import matplotlib.pyplot as plt, numpy as np, pandas as pd
sales = pd.read_csv("sales.csv")
sales.plot.bar(x="town"); plt.show()
plt.plot([1, 2]); plt.savefig("mine.png")
plt.figure(); plt.plot([2, 1])
sales.to_csv("copy.csv")
np.linalg.norm(sales.sold)
"""
    result = run(code, {"sales.csv": table}, Limits(seconds=200))
    assert (result.output, result.fault) == ("5.0\n", "")
    assert set(result.files) == {"figure-1.png", "mine.png", "copy.csv", "figure-2.png"}
    assert result.files["figure-1.png"].startswith(b"\x89PNG")


def test_a_spreadsheet_is_read_and_written():
    code = """
import pandas as pd
pd.DataFrame({"sold": [3, 4]}).to_excel("sales.xlsx")
print(pd.read_excel("sales.xlsx").sold.sum())
"""
    result = run(code, limits=Limits(seconds=200))
    assert (result.output, set(result.files)) == ("7\n", {"sales.xlsx"})


def test_everyday_code_works():
    code = """
import asyncio, dataclasses, datetime, os, pathlib, shutil, sqlite3, tempfile, zoneinfo
@dataclasses.dataclass
class Point: x: int
os.makedirs("a/b"); open("a/b/x", "w").write("é"); shutil.copy2("a/b/x", "y"); shutil.rmtree("a")
pathlib.Path("t").touch(); os.remove("t")
with tempfile.TemporaryDirectory() as folder:
    sqlite3.connect(folder + "/db").execute("create table t (x)")
if __name__ == "__main__":
    print(Point(1), asyncio.run(asyncio.sleep(0, "é")))
"""
    result = run(code)
    assert (result.output, result.files) == ("Point(x=1) é\n", {"y": "é".encode()})


def test_an_error_shows_only_the_codes_own_lines():
    result = run("import json\nprint('before')\njson.loads('{')")
    assert result.fault
    assert result.output.startswith("before\nTraceback")
    assert "json.loads('{')" in result.output
    assert result.output.count("File") == 1


def test_a_given_file_is_a_copy(tmp_path):
    (tmp_path / "stored").write_text("kept")
    result = run("open('a.txt', 'w').write('changed')", {"a.txt": tmp_path / "stored"})
    assert result.files == {"a.txt": b"changed"}
    assert (tmp_path / "stored").read_text() == "kept"


@pytest.mark.parametrize(
    "attempt",
    [
        "os.symlink(target, 'link')",
        "os.link(target, 'link')",
        "os.rename(target, 'mine')",
        "os.remove(target)",
        "os.chown(target, 1, 1)",
        "os.open(target, os.O_RDONLY | os.O_TRUNC)",
        "os.open(target, os.O_WRONLY | os.O_RDWR)",
        "os.execv(sys.executable, ['python'])",
        "os.memfd_create('uncounted')",
        "mmap.mmap(-1, 4096)",
        "fcntl.fcntl(1, fcntl.F_SETOWN, os.getpid())",
        "socket.socketpair(type=socket.SOCK_DGRAM)",
    ],
)
def test_ways_round_the_walls_are_closed(tmp_path, attempt):
    target = tmp_path / "private"
    target.write_text("kept")
    assert refused(f"import fcntl, mmap, os, socket, sys\ntarget = {str(target)!r}\n{attempt}")
    assert target.read_text() == "kept"


def test_none_of_hearths_environment_is_there(monkeypatch):
    monkeypatch.setenv("SOME_SECRET", "hunter2")
    printed = run("import os; os.environ").output
    assert "MPLBACKEND" in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize(
    ("code", "limits", "cause"),
    [
        ("import os, time; os.close(1); os.close(2); time.sleep(99)", Limits(seconds=1), "finish"),
        ("while True: pass", Limits(cpu_seconds=1), "processor time"),
        ("while True: print('x' * 999)", Limits(), "printed more than 200,000"),
        ("for n in range(130_000): print(n % 10)", Limits(), "printed more than 200,000"),
        ("bytearray(3 * 10**9)", Limits(), "may use 2,000 MB of memory"),
        ("open('x', 'wb').write(bytes(2 * 10**6))", Limits(file_size=MB), "A file may hold 1 MB"),
        ("import socket; socket.socket()", Limits(), "no network"),
        ("import threading; threading.Thread().start()", Limits(), "no other process or thread"),
        (SCATTERED + "time.sleep(99)", Limits(written=2 * MB), "wrote more than 2 MB"),
        ("for n in range(99): open(str(n), 'w')", Limits(entries=20), "more than 20 files"),
        (
            "import tempfile, time; tempfile.TemporaryFile().write(bytes(10**7)); time.sleep(99)",
            Limits(written=2 * MB),
            "wrote more than 2 MB",
        ),
    ],
)
def test_each_limit_ends_the_run_and_is_named(code, limits, cause):
    result = run(code, limits=limits)
    assert result.fault
    assert cause in result.fault + result.output


def test_many_small_writes_count_only_as_what_they_hold():
    code = """import time
with open("log", "wb", buffering=0) as log:
    for n in range(5000): log.write(b"x"), print()
time.sleep(0.3)
"""
    result = run(code, limits=Limits(written=2 * MB))
    assert (result.fault, result.files) == ("", {"log": b"x" * 5000})


def test_charts_draw_any_script_whichever_font_and_back_end_the_code_names():
    """matplotlib warns of each character that it has to draw as a box."""
    code = """
import matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
plt.bar(["销售额", "매출", "ยอดขาย", "बिक्री", "مبيعات", "מכירות"], range(6))
plt.title("月別の売上", fontweight="bold"); plt.ylabel("面積 ($m^2$)")
plt.savefig("sales.pdf"); plt.show()
plt.style.use("default"); plt.rcParams["font.family"] = "IPAexGothic"
plt.title("グラフ 📈")
"""
    result = run(code, limits=Limits(seconds=200))
    assert (result.output, result.fault) == ("", "")
    assert set(result.files) == {"sales.pdf", "figure-1.png", "figure-2.png"}


def test_warnings_and_errors_do_not_say_where_hearth_is_installed():
    output = run("import numpy\nnumpy.mean([])\nfrom numpy import nothing").output
    assert "RuntimeWarning: Mean of empty slice" in output
    assert "cannot import name 'nothing'" in output
    assert not any(path in output for path in running.readable())


def test_the_folder_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with folder.temporary({}) as live:
        shutil.copytree(live.root, f"{live.root}-killed")  # all of it, but nobody holds its lock
        folder.remove_abandoned()
        assert list(tmp_path.iterdir()) == [live.root]


def test_files_beyond_the_limit_are_counted():
    result = run("for n in range(12): open(str(n), 'w').close()")
    assert len(result.files) == 10
    assert "Files left out: 2" in result.output


def test_a_run_can_be_cancelled():
    cancelled = threading.Event()
    cancelled.set()
    assert run(
        "import time; time.sleep(999)", limits=Limits(seconds=999), cancelled=cancelled
    ).fault


def test_nothing_is_left_behind():
    assert not Path(run("import os; print(os.getcwd())").output.strip()).parent.exists()
