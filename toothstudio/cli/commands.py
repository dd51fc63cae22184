"""Each command is one call of the API, and returns the exit status."""

import json
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import toothstudio as api
from toothstudio.case.folder import is_case
from toothstudio.cli import evaluate, fuse, plate, train
from toothstudio.cli.output import count_teeth, describe_case, describe_comparison, progress_bar


def _run(job: Callable[..., "api.Case"], *arguments: Any, **options: Any) -> int:
    with progress_bar() as on_progress:
        case = job(*arguments, **options, on_progress=on_progress)
    print(describe_case(case))
    verdict = case.findings("surface").get("verdict", {})
    return 1 if verdict.get("judged") and not verdict["passed"] else 0


def _open_window(**options: Any) -> int:
    # By name: the window is a layer beside this one, and Qt loads only when it is wanted.
    return pkgutil.resolve_name("toothstudio.ui.app:main")(**options)


def _window(options: Namespace) -> int:
    if options.path and not options.path.exists():
        raise api.InputError(f"{options.path} does not exist.")
    return _open_window(path=options.path)


def _demo(options: Namespace) -> int:
    return (
        _run(api.run_demo, options.kind, options.output)
        if options.output
        else _open_window(demo=options.kind)
    )


def _import(options: Namespace) -> int:
    return _run(api.import_scan, options.scan, options.output, series=options.series, label=options.label)


def _teeth(options: Namespace) -> int:
    def segment(scan: Path, folder: Path, label: str | None) -> int:
        if is_case(scan) and not (folder.exists() and folder.samefile(scan)):
            raise api.InputError(f"{scan} is a case. To find its teeth, name it after -o as well.")
        return _run(
            api.segment_teeth,
            None if is_case(scan) else scan,
            folder,
            series=options.series,
            labels=options.labels,
            resolution_mm=options.resolution,
            grid=options.grid,
            box=options.crop and api.Box(*options.crop),
            models=options.models,
            label=label,
        )

    if len(options.scans) == 1:
        return segment(options.scans[0], options.output, options.label)
    if is_case(options.output):
        raise api.CaseError(f"{options.output} is a case, so it cannot hold others. Choose a new folder.")
    outcomes, failures = [], 0
    for number, scan in enumerate(options.scans, 1):
        # A path may name the patient: it is shown on a screen, and kept out of logs.
        name = f"Scan {number}" + f" ({scan})" * sys.stdout.isatty()
        print(f"{name} of {len(options.scans)}", flush=True)
        folder = options.output / str(number)
        try:
            segment(scan, folder, f"{options.label or options.output.resolve().name}-{number}")
            outcomes.append(f"{name}: {count_teeth(api.open_case(folder))} in {folder}")
        except api.ToothStudioError as error:
            print(f"toothstudio: scan {number}: {error}", file=sys.stderr)
            outcomes.append(f"{name}: failed. {str(error).splitlines()[0]}")
            failures += 1
    print(f"{len(outcomes) - failures} of {len(outcomes)} scans done.", *outcomes, sep="\n  ")
    return 1 if failures else 0


def _palate(options: Namespace) -> int:
    from toothstudio.palate.anatomy import LANDMARKS

    smoothing = {"radius": options.smoothing, "order": options.smoothing_order}
    return _run(
        api.reconstruct_palate,
        options.video,
        options.output,
        mirror=options.mirror,
        cleft=options.cleft,
        clicks=options.click,
        outline=options.outline,
        corrections=options.correct,
        prior=not options.no_prior,
        smoothing=api.Smoothing(**{name: value for name, value in smoothing.items() if value is not None}),
        landmarks=dict(zip(LANDMARKS, options.landmarks, strict=False)),
        sam_folder=options.sam_folder,
        loftr_weights=options.loftr_weights,
        models=options.models,
        label=options.label,
    )


def _scale(options: Namespace) -> int:
    lengths = [api.Length(*length) for length in options.length or []]
    if options.check:
        print(api.check_marker(options.case, lengths))
    elif options.like:
        print(describe_case(api.scale_like(options.case, options.like, unit=options.unit)))
    elif options.marker:
        print(describe_case(api.scale_by_marker(options.case)))
    else:
        print(describe_case(api.scale_by_lengths(options.case, lengths)))
    return 0


def _marker(options: Namespace) -> int:
    print(f"Print {api.write_marker_sheet(options.output)} at actual size, and check its rulers.")
    return 0


def _compare(options: Namespace) -> int:
    comparison = api.compare_meshes(
        options.mesh, options.reference, align=not options.no_align, unit=options.unit
    )
    if options.output:
        api.write_error_map(comparison, options.output, overwrite=options.overwrite)
    print(json.dumps(comparison.summary()) if options.json else describe_comparison(comparison))
    return 0


def _measure(options: Namespace) -> int:
    from toothstudio.jobs.export import check_exportable

    case = api.open_case(options.case)
    check_exportable(case, unscaled=False)
    movement = api.tooth_movement(options.since, options.case) if options.since else None
    sizes, measured = api.tooth_sizes(case), api.measurements(case)
    print(api.write_measurements(options.output, sizes, measured, movement, overwrite=options.overwrite))
    return 0


def _export(options: Namespace) -> int:
    if options.confirm_orientation:
        api.confirm_orientation(options.case)
    paths = api.export_case(
        options.case,
        options.output,
        format=options.format,
        names=options.only,
        by_jaw=options.by_jaw,
        decimate_mm=options.decimate,
        labels=options.labels,
        unscaled=options.unscaled,
        overwrite=options.overwrite,
        crop=options.crop,
        curvature=options.curvature,
    )
    print(*paths, sep="\n")
    if options.decimate:
        print(f"Decimation moved no surface by more than {paths.error_mm:.3f} mm.", file=sys.stderr)
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "window": _window,
    "demo": _demo,
    "import": _import,
    "teeth": _teeth,
    "palate": _palate,
    "marker": _marker,
    "scale": _scale,
    "plate": plate.run,
    "compare": _compare,
    "measure": _measure,
    "export": _export,
    "fuse": fuse.run,
    "train": train.run,
    "evaluate": evaluate.run,
}
