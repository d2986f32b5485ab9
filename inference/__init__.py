"""The inference engine. Internal: programs reach it over HTTP. See docs/develop/engine-api.md."""
