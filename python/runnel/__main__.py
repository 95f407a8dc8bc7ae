"""The `runnel` command, which the extension module holds."""

import os
import signal
import sys

from runnel import Error, _native, hub

_BAD_INPUT = 2


def main() -> int:
    # Python would act on Ctrl-C only once the command had ended, and would turn a closed pipe into an error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        arguments = [hub.resolve(word) for word in sys.argv[1:]]
    except Error as error:
        print(f"runnel: {error}", file=sys.stderr)
        return _BAD_INPUT
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.main(map(os.fsencode, arguments))


if __name__ == "__main__":
    sys.exit(main())
