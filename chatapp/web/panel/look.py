"""Unfold's settings: the colours of the app's own page."""

from typing import Any

_WEIGHTS = ["50", "100", "200", "300", "400", "500", "600", "700", "800", "900", "950"]
_BASE = "#faf7f3 #f4eee6 #e8e1d8 #d6cdc2 #b5aa9e #7a6f64 #675d53 #453e37 #332e29 #201d1a #181614"
_EMBER = "#fef6f0 #fcefe5 #fad7bf #f8b88f #f5935a #e8732f #bc430d #a23809 #822e0b #5c240d #3b2a1f"


def unfold_settings(base_path: str) -> dict[str, Any]:
    files = f"{base_path}/admin/static/panel"

    # Unfold would take a plain string with a dot in it for a function to import.
    def file(name: str) -> object:
        return lambda _: f"{files}/{name}"

    return {
        "SITE_TITLE": "Hearth",
        "SITE_HEADER": "Hearth",
        "SITE_URL": lambda _: f"{base_path}/",
        "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": file("logo.svg")}],
        "STYLES": [file("panel.css"), file("phone.css")],
        "SCRIPTS": [file("panel.js")],
        "SHOW_HISTORY": False,
        "SHOW_VIEW_ON_SITE": False,
        "BORDER_RADIUS": "8px",
        "COLORS": {
            "base": dict(zip(_WEIGHTS, _BASE.split(), strict=True)),
            "primary": dict(zip(_WEIGHTS, _EMBER.split(), strict=True)),
        },
    }
