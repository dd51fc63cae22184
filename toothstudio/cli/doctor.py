"""The `doctor` command. Its grammar imports nothing heavy."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("--sam-folder", type=Path, metavar="DIR", help="check this copy of SAM 2.1")


def run(options: Namespace) -> int:
    from toothstudio.jobs.doctor import check_setup, summary

    checks = check_setup(sam_folder=options.sam_folder, on_check=lambda check: print(check, flush=True))
    print(summary(checks))
    return int(any(check.state == "fault" for check in checks))
