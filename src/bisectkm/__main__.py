"""`python -m bisectkm`."""

import sys

from bisectkm.cli import main

if __name__ == "__main__":
    sys.exit(main())
