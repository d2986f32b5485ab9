import sys

from inference.server.command import main

sys.exit(main())
