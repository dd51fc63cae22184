"""The `evaluate` command. Its grammar imports nothing heavy."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

_REMARKS = {
    "passed_over": "Left out for lack of labels, corrections or a prediction",
    "turned": "Turned or mirrored, because the file's orientation contradicts its labels",
    "refused": "Too coarse or too large for ToothStudio, and counted as missed",
    "corrected_cases": "Labelled by a model and then corrected, which flatters that model",
}


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="an nnU-Net data set, or corrected or fused cases"
    )
    parser.add_argument("--models", type=Path, metavar="DIR", help="use the weights that 'train' wrote there")
    parser.add_argument(
        "--predictions", type=Path, metavar="DIR", help="another program's labels, to score too"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="save the tables, and resume from them"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(options: Namespace) -> int:
    from toothstudio.cli.output import progress_bar
    from toothstudio.cli.tables import figure_table
    from toothstudio.jobs.evaluate import evaluate_teeth

    settings = {name: getattr(options, name) for name in ("folder", "models", "predictions", "output")}
    with progress_bar() as on_progress:
        summary = evaluate_teeth(**settings, on_progress=on_progress).summary()
    if options.json:
        print(json.dumps(summary))
    else:
        columns = {"ToothStudio": summary["ours"], "predictions": summary["theirs"]}
        print(figure_table({name: figures for name, figures in columns.items() if figures}))
        for name, remark in _REMARKS.items():
            if summary[name]:
                print(f"{remark}: {summary[name]} of the scans.")
    return 0
