"""What a check of the installation found. `hearth doctor` prints these."""

from typing import Literal

from pydantic import BaseModel


class Finding(BaseModel):
    subject: str
    state: Literal["ok", "warning", "fault"]
    detail: str  # unless all is well, it ends with what to do
