"""Which files are tables above all."""

from chatapp.knowledge.models import File

_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xlsb", ".xls", ".ods", ".csv", ".tsv")


def is_sheet(file: File) -> bool:
    return file.name.lower().endswith(_SUFFIXES)
