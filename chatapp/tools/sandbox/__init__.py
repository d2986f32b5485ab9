"""Python behind Landlock, seccomp and resource limits. It needs no privilege or namespace."""
