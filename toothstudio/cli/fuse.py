"""The `fuse` command. Its grammar imports nothing heavy."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path


def describe(parser: ArgumentParser, numbers: Callable[[str], Callable], units: Sequence[str]) -> None:
    parser.add_argument("case", type=Path, metavar="CASE", help="a case whose teeth have been found")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("mesh", nargs="?", type=Path, metavar="MESH", help="an intra-oral scan of one jaw")
    what.add_argument(
        "--revert", nargs="*", metavar="TOOTH", help="take these teeth, or all, back to their CBCT-only form"
    )
    parser.add_argument("--unit", choices=units, help="of a mesh that is not in mm")
    parser.add_argument(
        "--pair",
        dest="pairs",
        action="append",
        nargs=2,
        type=numbers("X,Y,Z"),
        metavar="X,Y,Z",
        help="a point on the scan, in mm, and the same place on the teeth; three place a scan by hand",
    )
    parser.add_argument("--error-map", type=Path, metavar="PLY", help="save the aligned scan, coloured")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing error map")


def run(options: Namespace) -> int:
    from toothstudio.cli.output import describe_case, describe_fusion, progress_bar
    from toothstudio.jobs.export import check_map_target
    from toothstudio.jobs.fuse import fuse_scan, unfuse_teeth

    if options.revert is not None:
        print(describe_case(unfuse_teeth(options.case, options.revert or None)))
        return 0
    if options.error_map:
        check_map_target(options.error_map, options.overwrite)
    with progress_bar() as show:
        fusion = fuse_scan(
            options.case, options.mesh, unit=options.unit, pairs=options.pairs, on_progress=show
        )
    print(describe_fusion(fusion))
    if options.error_map:
        print(fusion.write_error_map(options.error_map, overwrite=options.overwrite))
    return 0
