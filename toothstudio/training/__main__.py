"""`python -m toothstudio.training`: the commands behind the simulators' sources and the demo inputs.

Each imports its own libraries, since torch and Open3D must not share a process.
"""

import argparse
import pkgutil
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m toothstudio.training")
    commands = parser.add_subparsers(required=True)

    def command(name: str, function: str, purpose: str, *paths: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose)
        subparser.set_defaults(function=f"toothstudio.training.{function}")
        for path in paths:
            subparser.add_argument(path, type=Path)
        return subparser

    command("teeth", "source_teeth:prepare_library", "make the tooth library", "teeth_folder", "destination")
    command("mucosa", "matcher_pairs:prepare_patterns", "make the mucosa patterns", "photos", "destination")
    sheet = command("sheet", "contact_sheet:make_contact_sheet", "draw simulated slices", "picture")
    sheet.add_argument("scans", type=Path, nargs="*", help="real scans to put above them")
    command("demo-scan", "demo_scan:make_demo_scan", "make the demo scan", "destination")
    command("demo-clip", "mouth_clip:make_demo_clip", "make the demo clip", "train_folder", "destination")

    arguments = vars(parser.parse_args())
    pkgutil.resolve_name(arguments.pop("function"))(**arguments)


if __name__ == "__main__":
    main()
