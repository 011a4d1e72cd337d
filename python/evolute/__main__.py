"""The `evolute` command, as pip installs it."""

import signal
import sys

from evolute import _native


def main() -> int:
    # Python's handler would only note a Ctrl-C, for an interpreter that is not running.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["evolute", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
