"""The page that goes with a plate to the laboratory and the clinic."""

import textwrap
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font

from toothstudio.geometry.mesh import transform_points
from toothstudio.plate.pictures import draw_map, draw_palate, draw_section
from toothstudio.plate.results import Plate

_PAGE_MM = (210, 297)
"""A4. All that is drawn also fits on US Letter."""
_LEFT_MM, _LINE_MM = 16, 3.7
_BLANK = "_" * 22
_OUTGROWN_DAYS = 14
_BEFORE_USE = (
    "Print only in a biocompatible material that is certified for long contact with the mouth. Wash and cure "
    "it as its maker requires. Keep supports off the fitting side, and polish their marks away.",
    "Infants outgrow a scan in weeks. Check the fit, the hold and the baby's breathing before leaving the "
    "plate in, and look for pressure sores at every visit.",
    "ToothStudio is not a certified medical device, and its models were trained on simulated data. The "
    "checks compare the plate with the mesh, and cannot tell whether the mesh matches the patient.",
)


def write_sheet(plate: Plate, files: Sequence[str], path: Path) -> None:
    """`files` says in a line each what was written with the sheet."""
    figure = Figure(figsize=(_PAGE_MM[0] / 25.4, _PAGE_MM[1] / 25.4))
    page = _Page(figure)
    page.write("Presurgical plate", size=17, weight="bold", after=5)
    page.entry("Case", plate.site.label or _BLANK)
    page.entry("Captured", _captured(plate))
    page.entry("Designed", f"{date.today():%d %B %Y}")
    page.entry("Design", _settings(plate))
    page.entry("Files", "; ".join(files))
    _draw_pictures(page, plate)
    page.write("Checks", size=11, weight="bold", after=1.5)
    for check in plate.checks:
        page.entry(f"{'✓' if check.passed else '✗'} {check.name}", check.text, indent=46)
    page.top += 2
    page.write("Before use", size=11, weight="bold", after=1.5)
    for paragraph in _BEFORE_USE:
        page.write(textwrap.fill(paragraph, 122), after=0.8)
    page.top += 7
    page.write(f"Approved by (clinician) {_BLANK}      Date {_BLANK[:12]}      Signature {_BLANK}", size=9)
    figure.savefig(path, format="pdf", dpi=200, metadata={"CreationDate": None})


class _Page:
    """Text runs down from `top`, in millimetres."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.top = figure, 12.0

    def write(self, text: str, *, size: float = 8, weight: str = "normal", after: float = 0) -> None:
        self._put(text, 0, size, weight)
        self.top += _LINE_MM * (1 + text.count("\n")) + after

    def entry(self, name: str, text: str, indent: float = 20) -> None:
        lines = textwrap.wrap(text, round(0.66 * (178 - indent)), max_lines=3, placeholder=" …")
        self._put(name, 0, 8, "bold")
        self._put("\n".join(lines), indent, 8, "normal")
        self.top += _LINE_MM * len(lines) + 0.3

    def panel(self, left: float, width: float, height: float, title: str = "", down: float = 0) -> Axes:
        across, high = _PAGE_MM
        bottom = high - self.top - down - height
        axes = self.figure.add_axes(
            ((_LEFT_MM + left) / across, bottom / high, width / across, height / high)
        )
        axes.set_title(title, size=8, pad=2)
        return axes

    def _put(self, text: str, left: float, size: float, weight: str) -> None:
        font = FontProperties(family=_families(text), size=size, weight=weight)
        x, y = (_LEFT_MM + left) / _PAGE_MM[0], 1 - self.top / _PAGE_MM[1]
        self.figure.text(x, y, text, fontproperties=font, va="top", parse_math=False)


def _families(text: str) -> list[str]:
    """A label may be in a script that matplotlib's own font lacks."""
    own = FT2Font(fontManager.findfont("DejaVu Sans"))
    missing = [ord(letter) for letter in text if letter != "\n" and not own.get_char_index(ord(letter))]
    others = (font for font in fontManager.ttflist if missing and not font.name.startswith("Last Resort"))
    found = next(
        (font.name for font in others if all(map(FT2Font(font.fname).get_char_index, missing))), None
    )
    return ["DejaVu Sans", found] if found else ["DejaVu Sans"]


def _captured(plate: Plate) -> str:
    if plate.captured is None:
        return f"{_BLANK}  The file does not say. Write it in: infants outgrow a scan in weeks."
    days = (date.today() - plate.captured).days
    source = "" if plate.design.captured else ", according to the video's file"
    warning = f" That is {days} days ago, so the baby may have outgrown it." if days > _OUTGROWN_DAYS else ""
    return f"{plate.captured:%d %B %Y}{source}.{warning}"


def _settings(plate: Plate) -> str:
    design = plate.design
    parts = [
        f"{design.gap_mm:g} mm from the ridges",
        f"{design.thickness_mm:g} mm thick",
        "outline set by hand" if design.outline else f"flange up to {design.flange_mm:g} mm",
        f"cleft relief {design.cleft_relief_mm:g} mm",
        design.relief and "painted relief",
        design.axis and "insertion axis set by hand",
        design.vent_mm and f"{design.vent_mm:g} mm vent",
        design.label and f"embossed “{design.label}”",
    ]
    source = (
        "From a video" if plate.site.case else "From a mesh file, whose size and sides were taken as given"
    )
    return f"{source}: {', '.join(str(part) for part in parts if part)}."


def _draw_pictures(page: _Page, plate: Plate) -> None:
    palate = plate.site.analysis
    mesh = plate.mesh.transformed(palate.frame)
    page.top += 6
    axes = page.panel(0, 56, 56, "Palate and rim, from the tongue")
    draw_palate(axes, plate.site)
    axes.plot(*transform_points(palate.frame, plate.rim)[:, :2].T, color="#1f5fa8", linewidth=0.9)
    maps = (("gap", "Gap in mm, from the fitting side", (0, 2)), ("thickness", "Thickness in mm", (1, 4)))
    for left, (name, title, limits) in zip((61, 122), maps, strict=True):
        image = draw_map(page.panel(left, 56, 56, title), palate, mesh, name, limits)
        scale = page.panel(left + 8, 40, 1.8, down=53)
        page.figure.colorbar(image, scale, orientation="horizontal", extend="max")
        scale.tick_params(labelsize=7, length=2, pad=1)
    page.top += 65
    for left, axis, title in ((10, 1, "Section from right to left"), (98, 0, "Section from back to front")):
        draw_section(page.panel(left, 70, 28, title), plate.site, mesh, axis)
    page.top += 30
