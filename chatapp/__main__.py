"""`python -m chatapp` is `hearth`."""

from chatapp.cli import main

main()
