"""One module per export format, each turning its JSON into `records`."""
