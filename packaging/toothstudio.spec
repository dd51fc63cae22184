"""PyInstaller's recipe. `freeze.py` prepares its work folder, and passes that as the argument."""

import runpy
import sys
from importlib.metadata import version
from pathlib import Path

HERE, WORK = Path(SPECPATH), Path(sys.argv[1])
SITE = WORK / "site"
contents = runpy.run_path(str(HERE / "contents.py"))
write_notices = runpy.run_path(str(HERE / "notices.py"))["write_notices"]

SCRIPT = WORK / "script/launcher.py"
SCRIPT.parent.mkdir(exist_ok=True)
contents["write_script"](SITE, HERE / "launcher.py", SCRIPT)

analysis = Analysis(
    [str(SCRIPT)],
    hiddenimports=contents["modules_loaded_by_name"](SITE),
    # PyInstaller adds __main__ by itself, and next time takes that for a change.
    excludes=["__main__", "toothstudio", *contents["unused_modules"](SITE)],
    module_collection_mode={"kornia": "pyz+py", "pyvista": "pyz+py"},
)
analysis.datas += contents["own_files"](SITE)
unused = contents["unused_files"](analysis.binaries + analysis.datas + analysis.scripts)
for table in (analysis.binaries, analysis.datas, analysis.scripts):
    table[:] = [entry for entry in table if entry[0] not in unused]
notices = write_notices(WORK / "THIRD-PARTY-NOTICES.txt", analysis.pure, analysis.binaries + analysis.datas)
analysis.datas.append((notices.name, str(notices), "DATA"))

archive = PYZ(analysis.pure)


def program(name, console):
    return EXE(
        archive,
        analysis.scripts,
        [("X utf8", None, "OPTION")],
        name=name,
        console=console,
        exclude_binaries=True,
        upx=False,
        **{"icon": str(WORK / "toothstudio.ico"), "manifest": str(HERE / "windows.manifest")}
        if sys.platform == "win32"
        else {},
    )


# On Windows and macOS a program has either a console or a place on the desktop.
programs = [program("toothstudio-window", console=False)] if sys.platform != "linux" else []
folder = COLLECT(
    *programs, program("toothstudio", console=True), analysis.binaries, analysis.datas, name="ToothStudio", upx=False
)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="ToothStudio.app",
        icon=str(WORK / "toothstudio.icns"),
        bundle_identifier="org.toothstudio.ToothStudio",
        version=version("toothstudio"),
        info_plist={
            "CFBundleExecutable": "toothstudio-window",
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "15.0",
            "NSHighResolutionCapable": True,
            "NSCameraUsageDescription": "ToothStudio records a video of the palate when you ask it to.",
        },
    )
