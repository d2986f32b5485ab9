"""The models that Hearth recommends, and which of them this machine gets by default."""
