"""How the panel writes times. Django's own format does not say that they are UTC."""

DATETIME_FORMAT = "j M Y, H:i T"
DATE_FORMAT = "j M Y"
