"""The command line's grammar. Imports nothing heavy."""

import argparse
import math
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from toothstudio.cli import doctor, evaluate, fuse, plate, train

_UNITS = ("mm", "cm", "m", "inch")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        # Before Python 3.14, a point such as -3.5,2,1 would be taken for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="toothstudio",
        usage="toothstudio [CASE | FILE]\n       toothstudio COMMAND ...",
        description="CBCT scans to numbered teeth, and videos of a cleft palate to meshes. "
        "Without a command, opens the window. Not a certified medical device.",
    )
    parser.add_argument("--version", action="version", version=f"ToothStudio {version('toothstudio')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="toothstudio")
    for name, purpose, describe in _COMMANDS:
        describe(commands.add_parser(name, help=purpose, description=purpose))

    if not arguments:
        return argparse.Namespace(command="window", path=None)
    first = arguments[0]
    # A bare word that names no file is a mistyped command.
    is_path = Path(first).exists() or not re.fullmatch(r"[\w-]+", first)
    if len(arguments) == 1 and first not in commands.choices and not first.startswith("-") and is_path:
        return argparse.Namespace(command="window", path=Path(first))
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.error("give a command, a case or a file")
    if options.command == "scale" and options.length:
        options.length = _lengths(options.length, commands.choices["scale"])
    if options.command == "scale" and options.check and not options.length:
        commands.choices["scale"].error("--check needs --length")
    if options.command == "teeth" and options.labels and len(options.scans) > 1:
        commands.choices["teeth"].error("--labels belongs to one scan")
    return options


def _numbers(form: str) -> Callable[[str], tuple[float, ...]]:
    def convert(text: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, text.split(",")))
        except ValueError:
            numbers = ()
        if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
            raise argparse.ArgumentTypeError(f"expected {form}, with points for decimals, not {text!r}")
        return numbers

    return convert


def _lengths(words: list[str], parser: argparse.ArgumentParser) -> list[tuple[Any, ...]]:
    if len(words) % 3:
        parser.error("each --length needs two points and a distance: X,Y,Z X,Y,Z MM")
    point, distance = _numbers("X,Y,Z"), _numbers("MM")
    try:
        triples = zip(words[::3], words[1::3], words[2::3], strict=True)
        return [(point(start), point(end), *distance(mm)) for start, end, mm in triples]
    except argparse.ArgumentTypeError as error:
        parser.error(f"argument --length: {error}")


def _new_case(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="CASE", help="the case folder")
    parser.add_argument("--label", help="the case's name in titles and exports (default: the folder's name)")


def _models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", type=Path, metavar="DIR", help="use the weights that 'train' wrote there")


def _scan_options(parser: argparse.ArgumentParser) -> None:
    _new_case(parser)
    parser.add_argument("--series", type=int, metavar="N", help="which volume, if the export holds several")


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=("teeth", "palate"), default="teeth")
    parser.add_argument("-o", "--output", type=Path, metavar="CASE", help="make this case; open no window")


def _import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scan", type=Path, metavar="SCAN", help="a DICOM folder, file or zip; NIfTI, NRRD or MHA"
    )
    _scan_options(parser)


def _teeth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans",
        type=Path,
        nargs="+",
        metavar="SCAN",
        help="a scan, or an imported case; several give CASE/1, CASE/2, ...",
    )
    _scan_options(parser)
    _models(parser)
    parser.add_argument("--labels", type=Path, metavar="FILE", help="take the teeth from this label volume")
    parser.add_argument(
        "--crop", nargs=2, type=_numbers("X,Y,Z"), metavar="X,Y,Z", help="search only this box, in LPS mm"
    )
    detail = parser.add_mutually_exclusive_group()
    detail.add_argument(
        "--resolution", type=float, default=0.1, metavar="MM", help="of surfaces (default: 0.1)"
    )
    detail.add_argument(
        "--grid", type=int, metavar="N", help="or N x N x N points round each tooth, such as 256"
    )


def _palate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO", help="a video, or a folder of photos")
    _new_case(parser)
    way = parser.add_mutually_exclusive_group(required=True)
    way.add_argument("--mirror", action="store_true", help="filmed through a mirror")
    way.add_argument("--direct", action="store_true", help="filmed without one")
    parser.add_argument(
        "--cleft", choices=("left", "right", "bilateral", "palate"), help="the patient's side"
    )
    pixel: dict[str, Any] = {"type": _numbers("X,Y"), "default": [], "metavar": "X,Y"}
    marks = parser.add_mutually_exclusive_group()
    marks.add_argument(
        "--click", action="append", help="a pixel on the palate in the first usable frame", **pixel
    )
    marks.add_argument(
        "--outline", nargs="+", help="corners round the palate there; needs no download", **pixel
    )
    parser.add_argument(
        "--correct",
        action="append",
        type=_numbers("FRAME,X,Y,ON"),
        default=[],
        metavar="FRAME,X,Y,ON",
        help="a pixel of any frame that is palate (1) or is not (0)",
    )
    parser.add_argument("--no-prior", action="store_true", help="the surface is not an infant's palate")
    parser.add_argument(
        "--smoothing", type=float, metavar="RADIUS", help="in about mm, from 0 to 4 (default: 1)"
    )
    parser.add_argument(
        "--smoothing-order", type=int, choices=(1, 2, 3), help="lower flattens more (default: 3)"
    )
    parser.add_argument(
        "--landmarks",
        nargs=3,
        type=_numbers("X,Y,Z"),
        default=[],
        metavar=("LEFT_BACK", "FRONT", "RIGHT_BACK"),
        help="X,Y,Z on the case's mesh, if its gum ridges were not recognised",
    )
    _models(parser)
    parser.add_argument("--sam-folder", type=Path, metavar="DIR", help="SAM 2.1's weights, for use offline")
    parser.add_argument(
        "--loftr-weights",
        metavar="FILE",
        help="instead of the bundled matcher; or outdoor, indoor, indoor_new",
    )


def _scale(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE")
    way = parser.add_mutually_exclusive_group(required=True)
    way.add_argument(
        "--length",
        nargs="+",
        action="extend",
        metavar="X,Y,Z X,Y,Z MM",
        help="two points of the mesh and their true distance",
    )
    way.add_argument("--like", type=Path, metavar="SAME_DAY_SCAN", help="a mesh of the same palate")
    way.add_argument("--marker", action="store_true", help="go back to the size that the marker gave")
    parser.add_argument("--unit", choices=_UNITS, help="of that mesh, if it is not in mm")
    parser.add_argument("--check", action="store_true", help="only compare the lengths with the marker")


def _marker(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SHEET.pdf")


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, metavar="MESH")
    parser.add_argument("reference", type=Path, metavar="REFERENCE")
    parser.add_argument("--no-align", action="store_true", help="measure the meshes where they lie")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--unit", choices=_UNITS, help="of a mesh that is not in mm")
    parser.add_argument("-o", "--output", type=Path, metavar="MAP.ply", help="save the coloured error map")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _measure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="TABLE.csv")
    parser.add_argument("--since", type=Path, metavar="EARLIER_CASE", help="add each tooth's movement")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--format", type=str.lower, choices=("stl", "ply", "obj", "3mf", "glb"), default="stl"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these teeth alone, such as 11 21")
    parser.add_argument("--by-jaw", action="store_true", help="one file for each jaw, not for each tooth")
    parser.add_argument("--decimate", type=float, metavar="MM", help="fewer triangles, within this distance")
    parser.add_argument("--labels", action="store_true", help="also the label volume, as NIfTI")
    parser.add_argument(
        "--crop", nargs=2, type=_numbers("X,Y,Z"), metavar="X,Y,Z", help="a box's opposite corners"
    )
    parser.add_argument(
        "--curvature", choices=("mean", "gaussian", "maximum", "minimum"), help="colour by it"
    )
    parser.add_argument("--unscaled", action="store_true", help="allow a palate whose size is not set")
    parser.add_argument(
        "--confirm-orientation",
        action="store_true",
        help="you have checked left and right in a scan that did not state them",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")


_COMMANDS: list[tuple[str, str, Callable[[argparse.ArgumentParser], None]]] = [
    ("demo", "run a bundled sample through the real pipeline", _demo),
    ("import", "read and de-identify a scan", _import),
    ("teeth", "turn CBCT scans into numbered teeth", _teeth),
    ("palate", "turn a video into a mesh of the palate", _palate),
    ("marker", "write the sheet of size markers, to be printed", _marker),
    ("scale", "set a palate's size", _scale),
    ("plate", "make a printable presurgical plate", partial(plate.describe, numbers=_numbers, units=_UNITS)),
    ("fuse", "put scanned crowns on a case's roots", partial(fuse.describe, numbers=_numbers, units=_UNITS)),
    ("compare", "measure a mesh against a reference", _compare),
    ("measure", "save the sizes of teeth, and their movement, as a table", _measure),
    ("export", "save a case's meshes", _export),
    ("train", "train a model on simulation or on your own data", train.describe),
    ("evaluate", "score the teeth models on labelled scans", evaluate.describe),
    ("doctor", "check this computer, and say how to mend each fault", doctor.describe),
]
