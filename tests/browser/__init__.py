"""A package, so that its browser and servers stop before the other tests run."""
