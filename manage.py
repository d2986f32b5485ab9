#!/usr/bin/env python
"""The same commands as the installed `hearth`."""

from chatapp.cli import main

if __name__ == "__main__":
    main()
