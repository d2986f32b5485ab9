"""Stores a long table made by program, and times queries of it as a reply runs them.

A query's time includes opening the store and looking for the cells that a message names. Each
result is checked against one that was added up while the file was written.
"""

import argparse
import random
import resource
import tempfile
import time
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

from retrieval.reading import read
from retrieval.reading.limits import MB
from retrieval.tables import store
from retrieval.tables.querying import language, mentions, running

_REGIONS = ("North", "South", "East", "West")
_QUERIES: dict[str, dict[str, Any]] = {
    "A total": {"select": ["SUM(Qty * Price)"]},
    "A filtered count": {"select": ["COUNT(*)"], "where": ["Region = 'West'", "Date = '2024'"]},
    "The best of 5,000 customers": {
        "select": ["SUM(Qty * Price)", "Customer"],
        "order_by": "SUM(Qty * Price) DESC",
        "limit": 1,
    },
    "The dearest row": {"select": ["Price"], "order_by": "Price DESC", "limit": 1},
}


def write(path: Path, rows: int) -> list[Decimal | int]:
    """Gives the right answers to the queries."""
    dice, count, dearest = random.Random(0), 0, Decimal(0)
    spent: dict[int, Decimal] = defaultdict(Decimal)
    with path.open("w") as file:
        file.write("Invoice,Date,Customer,Region,Product,Qty,Price,Paid\n")
        for number in range(rows):
            year, customer, region = (
                dice.randint(2022, 2025),
                dice.randrange(5000),
                dice.choice(_REGIONS),
            )
            quantity, price = dice.randint(1, 40), Decimal(dice.randrange(1, 10**7)).scaleb(-2)
            date = f"{year}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
            what = f"Item {dice.randrange(300)},{quantity},{price},{dice.choice(['yes', 'no'])}"
            file.write(f"INV-{number},{date},Customer {customer},{region},{what}\n")
            spent[customer] += quantity * price
            count += (year, region) == (2024, "West")
            dearest = max(dearest, price)
    return [sum(spent.values()), count, max(spent.values()), dearest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        path, stored = Path(folder, "sales.csv"), Path(folder, "tables")
        answers, began = write(path, rows), time.monotonic()
        for _ in read(path, tables=stored):
            pass
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        sizes = f"{path.stat().st_size / MB:.0f} MB to {stored.stat().st_size / MB:.0f} MB"
        print(f"Stored, from {sizes}: {time.monotonic() - began:.0f} s, peak {peak:.0f} MB")
        (table,) = store.catalogue(stored)
        for (name, filled), answer in zip(_QUERIES.items(), answers, strict=True):
            began = time.monotonic()
            for find in (mentions.find, mentions.find_within):
                find(stored, table, "What did Customer 17 buy in the West?")
            result = running.run(stored, table, language.parse(table, filled))
            given = Decimal(result.rows[1][result.rows[0].index(filled["select"][0])])
            mark = "right" if given == answer else f"WRONG: {given}, not {answer}"
            print(f"{name}: {time.monotonic() - began:.2f} s, {mark}")


if __name__ == "__main__":
    main()
