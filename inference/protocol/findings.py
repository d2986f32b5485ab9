"""What a check of the installation found. `hearth doctor` prints these."""

from typing import Literal

from pydantic import BaseModel

PROGRESS = "progress: "  # begins a line that says how far a check has come


class Finding(BaseModel):
    subject: str
    state: Literal["ok", "warning", "fault"]
    detail: str  # unless all is well, it ends with what to do
