"""One file of wiring for each family. `registry.py` finds it by `model_type`."""
