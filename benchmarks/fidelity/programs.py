"""Runs the independent readers, and keeps what they wrote under the hash of what they read."""

import codecs
import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

OUTPUTS = {
    **dict.fromkeys((".docx", ".doc", ".odt", ".rtf"), "fodt"),
    **dict.fromkeys((".xlsx", ".xls", ".xlsb", ".ods", ".csv"), "fods"),
    **dict.fromkeys((".pptx", ".ppt", ".odp"), "fodp"),
    **dict.fromkeys((".html", ".epub"), "html"),
    ".pdf": "txt",
    ".msg": "eml",
}
"""Flat OpenDocument has each cell as it is shown, and says what is raised, struck or hidden."""

PANDOC = ("pandoc", "--sandbox", "--quiet", "--to=html5", "--mathml", "--wrap=none")
_BATCH = 20
_SECONDS = 180
_CSV = "--infilter=CSV:44/59/9/124,34,76"  # commas, semicolons, tabs and bars, in UTF-8
# It follows no links, and keeps the saved results of formulas where it can.
_SETTINGS = """<items xmlns="http://openoffice.org/2001/registry"
xmlns:oor="http://openoffice.org/2001/registry">
<item xmlns="" oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop></item>
<item xmlns="" oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>1</value></prop>
<prop oor:name="ODFRecalcMode"><value>1</value></prop></item></items>"""


def converted(files: Sequence[Path], cache: Path) -> dict[Path, Path]:
    """Each file's conversion, which is empty if the program could not read it."""
    cache.mkdir(parents=True, exist_ok=True)
    outputs = {file: cache / _name(file) for file in files}
    for suffix in OUTPUTS:
        due = [f for f in files if f.suffix.lower() == suffix and not outputs[f].exists()]
        for start in range(0, len(due), _BATCH):
            _convert({outputs[file]: file for file in due[start : start + _BATCH]}, suffix)
    return outputs


def plain_text(output: Path) -> Path:
    """Of a text document: the only export in which LibreOffice spells out list numbers."""
    return output.with_suffix(".text")


def _name(file: Path) -> str:
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}.{OUTPUTS[file.suffix.lower()]}"


def _convert(batch: dict[Path, Path], suffix: str) -> None:
    with tempfile.TemporaryDirectory(dir=next(iter(batch)).parent) as name:
        folder, kind = Path(name).absolute(), OUTPUTS[suffix]
        (folder / "out").mkdir()
        copies = [
            Path(shutil.copy(file, folder / f"{to.stem}{suffix}")) for to, file in batch.items()
        ]
        for page in copies if suffix in (".html", ".csv") else ():
            page.write_text(_decoded(page.read_bytes()))
        if kind.startswith("fod"):
            _run(_office(folder, kind, copies))
        if kind == "fodt":
            _run(_office(folder, "text:Text (encoded):UTF8", copies))
            for text in (folder / "out").glob("*.text"):
                text.replace(folder.parent / text.name)
        for output, copy in zip(batch, copies, strict=True):
            written = folder / "out" / output.name
            if not written.exists():  # also where one file ended LibreOffice's whole batch
                _run(_command(copy, written))
            written.touch()
            written.replace(output)


def _decoded(page: bytes) -> str:
    """The programs are given UTF-8, so a text is first decoded as it says that it should be."""
    if page.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return page.decode("utf-16")
    declared = re.search(rb"charset=\W?([\w-]+)", page)
    for encoding in ("utf-8-sig", declared[1].decode() if declared else "cp1252"):
        with suppress(UnicodeError, LookupError):
            return page.decode(encoding)
    return page.decode("cp1252", "replace")


def _command(file: Path, output: Path) -> list[str | Path]:
    match file.suffix:
        case ".pdf":
            return ["pdftotext", file, output]
        case ".html" | ".epub":
            return [*PANDOC, f"--from={file.suffix[1:]}+raw_html", "-o", output, file]
        case ".msg":
            return ["msgconvert", "--outfile", output, file]
    return _office(file.parent, output.suffix[1:], [file])


def _office(folder: Path, kind: str, files: Sequence[Path]) -> list[str | Path]:
    settings = folder / "profile/user/registrymodifications.xcu"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(_SETTINGS)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", profile, *([_CSV] if files[0].suffix == ".csv" else [])]
    return ["soffice", *options, "--convert-to", kind, "--outdir", folder / "out", *files]


def _run(command: Sequence[str | Path]) -> None:
    """A failure shows as a missing output, and is listed as a file without a reference."""
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False)
