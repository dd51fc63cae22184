"""`python -m toothstudio.training`: the commands behind the bundled models and demo inputs.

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

    command(
        "prepare", "source_teeth:prepare_library", "make the tooth library", "teeth_folder", "destination"
    )
    training = command("train", "recipes:train_model", "train a model, or resume", "library", "folder")
    training.add_argument(
        "--model", dest="name", choices=["tooth-detector", "tooth-delineator"], required=True
    )
    training.add_argument("--steps", type=int, required=True)
    training.add_argument("--start", type=Path, metavar="WEIGHTS", help="fine-tune these")
    training.add_argument("--no-curvature", dest="curvature", action="store_false", help="for the ablation")
    command("matcher-views", "matcher_views:prepare_views", "draw clefts", "mucosa_folder", "destination")
    matcher = command("train-matcher", "matcher_lesson:train_matcher", "train LoFTR", "views", "folder")
    matcher.add_argument("--steps", type=int, required=True)
    command("prior-shapes", "prior_shapes:prepare_shapes", "generate clefts for the prior", "destination")
    prior = command("train-prior", "prior_lesson:train_prior", "train the shape prior", "shapes", "folder")
    prior.add_argument("--steps", type=int, required=True)
    sheet = command(
        "sheet", "contact_sheet:make_contact_sheet", "draw simulated slices", "library", "picture"
    )
    sheet.add_argument("scans", type=Path, nargs="*", help="real scans to put above them")
    command("demo-scan", "demo_scan:make_demo_scan", "make the demo scan", "library", "destination")
    command("demo-clip", "mouth_clip:make_demo_clip", "make the demo clip", "train_folder", "destination")

    arguments = vars(parser.parse_args())
    pkgutil.resolve_name(arguments.pop("function"))(**arguments)


if __name__ == "__main__":
    main()
