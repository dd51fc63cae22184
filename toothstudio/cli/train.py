"""The `train` command. Its grammar imports nothing heavy."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

_MODELS = ("tooth-detector", "tooth-delineator", "palate-matcher", "palate-prior")


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("model", choices=_MODELS, metavar="MODEL", help=", ".join(_MODELS))
    parser.add_argument(
        "-o", "--output", dest="folder", type=Path, required=True, metavar="DIR", help="for weights and card"
    )
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="corrected or fused cases, an nnU-Net data set, or palate scans (default: simulation alone)",
    )
    parser.add_argument(
        "--simulated", type=float, metavar="SHARE", help="of simulation beside that data (default: 0.25)"
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--start", metavar="WEIGHTS", help="fine-tune these (default with --data: bundled)")
    start.add_argument("--from-scratch", action="store_true", help="begin with random weights")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--steps", type=int, metavar="N", help="(default from scratch: as the bundled model)")
    length.add_argument(
        "--minutes", type=float, metavar="N", help="of training itself (default in fine-tuning: 10)"
    )
    parser.add_argument(
        "--patient", metavar="PATTERN", help="finds the patient in a scan's name, as '^[^_]+'"
    )
    parser.add_argument("--credit", default="", metavar="TEXT", help="whose data it is, for the card")
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="keep the prepared data there for other runs"
    )
    parser.add_argument(
        "--no-curvature", dest="curvature", action="store_false", help="leave out the delineator's branch"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run, finished or not")


def run(options: Namespace) -> int:
    from toothstudio.cli.output import progress_bar
    from toothstudio.cli.tables import figure_table
    from toothstudio.jobs.train import train_model

    settings = {name: value for name, value in vars(options).items() if name != "command"}
    with progress_bar() as on_progress:
        training = train_model(**settings, on_progress=on_progress)
    print(figure_table({"before": training.before, "after": training.after}), training.verdict, sep="\n")
    print(f"The card is {training.card}.")
    if training.better:
        print(f"Use the model with --models {options.folder}, or choose that folder in Settings.")
    return 0
