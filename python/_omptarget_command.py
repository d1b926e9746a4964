"""The `omptarget` script that pip installs: it becomes the real command.

It lies outside the package, because importing that loads the runtime.
"""

import os
import signal
import sys
from pathlib import Path


def _environment_at_start() -> dict[bytes, bytes]:
    """Python adds LC_CTYPE to its own in the C locale, and the program must not inherit that."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environb)
    parts = (entry.partition(b"=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}


def main() -> None:
    # Python ignores these, and that would last through exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = str(Path(__file__).parent / "omptarget/bin/omptarget")
    os.execve(command, [command, *sys.argv[1:]], _environment_at_start())
