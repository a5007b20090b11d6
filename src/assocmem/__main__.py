import sys

from assocmem.cli.app import main

sys.exit(main())
