"""Stages that stand in for real work, for testing how stages are run."""

import os
import time


def write(context, text, runs):
    with runs.open("a") as log:
        log.write(f"{context.stage} ")
    print("Libraries print to standard output.")
    context.report(0.5)
    (context.output / "result.txt").write_text(text)
    return {"length": len(text)}


def look_back(context):
    return {"sees": list(context.case.record.stages)}


def linger(context, pid_file):
    (context.output / "half.txt").write_text("half")
    pid_file.write_text(str(os.getpid()))
    context.report(0.5)
    time.sleep(60)


def fail(context, how):
    (context.output / "half.txt").write_text("half")
    if how == "abort":
        os._exit(3)
    raise {"memory": MemoryError(), "disk": OSError(28, "No space left on device"), "bug": KeyError("x")}[how]


def blank_scan(context):
    from mesh_shapes import write_blank_scan  # The other stages are spared its libraries.

    write_blank_scan(context.draft)
    return {}


def two_balls(context, radius):
    from mesh_shapes import ball, write_surfaces
    from trimesh.transformations import translation_matrix

    places = {"11": (-5, 0, 0), "21": (5, 0, 0)}
    balls = {name: ball(radius, 1).transformed(translation_matrix(place)) for name, place in places.items()}
    return {"teeth": write_surfaces(context.output, balls)}
