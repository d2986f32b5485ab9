"""Runs one piece of the drill, and prints its report as a line of JSON. Status 1 on a breach."""

import argparse
import json
import signal
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.faults.disk import small_disk
from benchmarks.faults.drill import Drill
from benchmarks.faults.stacks import STACKS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("stack", choices=STACKS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--bursts", type=int, default=100, help="at most; default: %(default)s")
    parser.add_argument(
        "--seconds", type=float, default=190, help="begin none after this; default: %(default)s"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left behind
    began, logs = time.monotonic(), Path(tempfile.mkdtemp(prefix="hearth-drill-logs-"))
    print(f"The logs are in {logs}.", file=sys.stderr)
    with small_disk() as disk, STACKS[options.stack](disk, logs) as stack:
        stack.start()
        with closing(Drill(stack, options.seed)) as drill:
            for burst in islice(drill.bursts(), options.bursts):
                if (seconds := time.monotonic() - began) > options.seconds or drill.report.breaches:
                    break
                print(f"{seconds:4.0f} s  {' '.join(sorted(burst))}", file=sys.stderr)
                drill.inflict(*burst)
            report = drill.finish()
    piece = {"stack": options.stack, "seed": options.seed, "tmpfs": disk.is_mounted}
    print(json.dumps(piece | vars(report), default=vars))
    return bool(report.breaches)


if __name__ == "__main__":
    sys.exit(main())
