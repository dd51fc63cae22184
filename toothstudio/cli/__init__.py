"""The command line. Exit status: 0 done, 1 refused or failed, 2 wrong usage."""

import io
import os
import sys
from collections.abc import Sequence

from toothstudio.cli import doctor
from toothstudio.cli.arguments import parse
from toothstudio.errors import ToothStudioError
from toothstudio.offline import forestall_probes


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A console's code page may lack the letters in a label.
            stream.reconfigure(errors="backslashreplace")
    options = parse(sys.argv[1:] if arguments is None else list(arguments))
    forestall_probes()
    try:
        if options.command == "doctor":  # It must run when the other commands' libraries do not load.
            return doctor.run(options)
        from toothstudio.cli.commands import COMMANDS  # After parsing, so that --help loads no library.

        return COMMANDS[options.command](options)
    except ToothStudioError as error:
        print(f"toothstudio: {error}", file=sys.stderr)
    except ImportError as error:
        print(
            f"toothstudio: A library cannot be loaded ({error}). Run `toothstudio doctor`.", file=sys.stderr
        )
    except BrokenPipeError:  # The reader, such as `head`, has gone. Python would try again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        print("toothstudio: There is not enough memory. Close other programs and try again.", file=sys.stderr)
    except KeyboardInterrupt:
        print("toothstudio: Cancelled. Run the same command again to resume.", file=sys.stderr)
    return 1
