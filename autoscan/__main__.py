import sys

from autoscan.cli import main

sys.exit(main())
