"""The `beadvox` program."""

import signal
import sys

from . import _native
from ._cufft import load_from_wheel


def main() -> int:
    """Runs the program on this process's arguments, and returns its exit status."""
    # Python's own handler would wait for the program to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    load_from_wheel()
    return _native.run_program(["beadvox", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
