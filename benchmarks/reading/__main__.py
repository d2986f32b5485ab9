"""Makes a small and a large file of each format, reads them, and prints a Markdown table."""

import argparse
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import psutil

from retrieval.reading import read
from retrieval.reading.limits import MB
from tests.support import pdfs

SENTENCE = "Entry {} says that the quarterly figures were checked twice and found in order."
LINK = '<Relationship Id="{0}" Type="/{0}" Target="{1}.xml"/>'


def sentences(megabytes: float, form: str = "{}") -> Iterator[str]:
    count = int(megabytes * MB / (len(SENTENCE) + len(form)))
    return (form.format(SENTENCE.format(number), number) for number in range(count))


def write_text(head: str, form: str, path: Path, megabytes: float) -> None:
    with path.open("w") as file:
        file.writelines(chain([head], sentences(megabytes, form)))


def write_json(path: Path, megabytes: float) -> None:
    path.write_text(json.dumps([{"text": text} for text in sentences(megabytes, "{}" + " " * 9)]))


def write_package(path: Path, parts: dict[str, tuple[str, Iterable[str]]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", f"<r>{LINK.format('officeDocument', 'main')}</r>")
        for name, (root, children) in parts.items():
            with archive.open(name, "w") as file:
                for piece in chain([f'<{root} xmlns:r="r">'], children, [f"</{root}>"]):
                    file.write(piece.encode())


def write_word(path: Path, megabytes: float) -> None:
    body = chain(["<body>"], sentences(megabytes, "<p><r><t>{}</t></r></p>"), ["</body>"])
    write_package(path, {"main.xml": ("document", body)})


def write_excel(path: Path, megabytes: float) -> None:
    share = megabytes / 1.6
    count = sum(1 for _ in sentences(share, "<si><t>{}</t></si>"))
    rows = (f'<row><c t="s"><v>{n}</v></c><c><v>{n}</v></c></row>' for n in range(count))
    links = [LINK.format("sheet", "sheet"), LINK.format("sharedStrings", "strings")]
    parts: dict[str, tuple[str, Iterable[str]]] = {
        "main.xml": ("workbook", ['<sheets><sheet name="Data" r:id="sheet"/></sheets>']),
        "_rels/main.xml.rels": ("links", links),
        "strings.xml": ("sst", sentences(share, "<si><t>{}</t></si>")),
        "sheet.xml": ("worksheet", chain(["<sheetData>"], rows, ["</sheetData>"])),
    }
    write_package(path, parts)


def write_pdf(path: Path, megabytes: float) -> None:
    """Twenty pages a megabyte, most of whose bytes draw nothing."""
    page = [*pdfs.lines(*map(SENTENCE.format, range(20))), "%" + "x" * 50_000]
    path.write_bytes(pdfs.pdf([page] * int(20 * megabytes)))


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "pdf": write_pdf,
    "docx": write_word,
    "xlsx": write_excel,
    "csv": partial(write_text, "Text,Number\n", "{},{}\n"),
    "html": partial(write_text, "<html>", "<p>{}</p>"),
    "json": write_json,
    "txt": partial(write_text, "", "{}\n"),
}


def measure(path: Path) -> str:
    """The reading process's peak memory and processor time, sampled whenever it reports."""
    peak, seconds = 0, 0.0
    children: list[psutil.Process] = []

    def sample(_: float) -> None:
        nonlocal peak, seconds
        children[:] = children or psutil.Process().children()
        peak = max(peak, children[0].memory_info().rss)
        seconds = sum(children[0].cpu_times()[:2])

    for _ in read(path, progress=sample, tables=path.with_name("tables")):
        pass
    return f"{path.stat().st_size / MB:.0f} MB: {peak / MB:.0f} MB, {seconds:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS))
    parser.add_argument("--megabytes", type=float, nargs="+", default=[5, 100])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for suffix in options.formats:
            path, cells = Path(folder, f"file.{suffix}"), []
            for megabytes in options.megabytes:
                WRITERS[suffix](path, megabytes)
                cells.append(measure(path))
            print(f"| {suffix} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
