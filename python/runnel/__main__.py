"""The `runnel` command, which the extension module holds."""

import os
import signal
import sys

from runnel import _native


def main() -> int:
    # Python would act on Ctrl-C only once the command had ended, and would turn a closed pipe into an error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.main(map(os.fsencode, sys.argv[1:]))


if __name__ == "__main__":
    sys.exit(main())
