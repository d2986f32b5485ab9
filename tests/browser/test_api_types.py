import subprocess
import sys

from tests.support.app import ROOT


def test_the_front_ends_types_are_those_of_the_api():
    dump = [sys.executable, "-m", "chatapp.api.openapi"]
    schema = subprocess.run(dump, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    compare = ["node", ROOT / "frontend/api-types.js", "--check"]
    result = subprocess.run(compare, input=schema, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
