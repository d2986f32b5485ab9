"""The whole product under load, with every feature on, for docs/load.md."""
