"""The `plate` command. Its grammar imports nothing heavy."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

_LENGTHS = {
    "gap": "from the ridges (default: 0.1)",
    "thickness": "of the plate (default: 2)",
    "flange": "down the outside of the ridge (default: 3)",
    "cleft_relief": "the least room over the cleft's floor and the vomer (default: 1.5)",
    "frenum_relief": "the depth of the notches in the flange (default: 2)",
    "shorten_back": "end this far in front of the tuberosities (default: 0)",
    "vent": "the diameter of a vent hole (default: none)",
}
_SIDES_PICTURE = "left-and-right.png"


def describe(parser: ArgumentParser, numbers: Callable[[str], Callable], units: Sequence[str]) -> None:
    parser.add_argument("source", type=Path, metavar="CASE | MESH", help="a palate case, a scan or a cast")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PLATE", help="an .stl or .3mf file"
    )
    parser.add_argument("--unit", choices=units, help="of a mesh that is not in mm")
    parser.add_argument(
        "--cleft", choices=("left", "right", "bilateral", "palate"), help="the patient's side"
    )
    parser.add_argument(
        "--confirm-sides",
        dest="sides_confirmed",
        action="store_const",
        const=True,
        help="you have compared the mesh's left and right with the patient's",
    )
    parser.add_argument("--captured", type=day, metavar="YYYY-MM-DD", help="the scan's date, for the sheet")
    for name, purpose in _LENGTHS.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", dest=f"{name}_mm", type=float, metavar="MM", help=purpose
        )
    point, dab = "X,Y,Z", "X,Y,Z,RADIUS,MM"
    parser.add_argument("--axis", type=numbers(point), metavar=point, help="the way out, towards the tongue")
    parser.add_argument(
        "--outline", nargs="+", type=numbers(point), metavar=point, help="points round the rim"
    )
    parser.add_argument("--relief", nargs="+", type=numbers(dab), metavar=dab, help="lift the plate there")
    parser.add_argument("--label", help="up to about eight letters, embossed on the tongue side")
    parser.add_argument("--copies", action="store_true", help="also save a smaller and a larger plate")
    parser.add_argument("--palate", action="store_true", help="also save the cropped palate")
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")


def day(text: str) -> date:
    return date.fromisoformat(text)


def run(options: Namespace) -> int:
    from msgspec.structs import replace

    from toothstudio.jobs import plate as job
    from toothstudio.plate.design import SHAPING_THE_OUTLINE, Dab
    from toothstudio.plate.gates import CONFIRM_SIDES

    site = job.analyse_palate(options.source, unit=options.unit)
    if site.note:
        print(site.note, file=sys.stderr)
    given = {
        name: value for name in site.design.__struct_fields__ if (value := getattr(options, name)) is not None
    }
    if "relief" in given:
        given["relief"] = tuple(Dab(dab[:3], *dab[3:]) for dab in given["relief"])
    if given.keys() & set(SHAPING_THE_OUTLINE):
        given.setdefault("outline", ())
    plate = job.make_plate(site, replace(site.design, **given))
    if site.case and any(check.name == CONFIRM_SIDES and not check.passed for check in plate.checks):
        picture = job.draw_sides(site, site.case.folder / _SIDES_PICTURE)
        print(f"The view marked left and right is in {picture}.", file=sys.stderr)
    paths = job.export_plate(
        plate, options.output, palate=options.palate, copies=options.copies, overwrite=options.overwrite
    )
    print(*(f"{check.name}: {check.text}" for check in plate.checks), *paths, sep="\n")
    return 0
