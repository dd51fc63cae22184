"""What can be open: a case, or a mesh file on its own. Methods do slow work and return new documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toothstudio.case.crops import cropped
from toothstudio.case.folder import RECORD_FILE, Case
from toothstudio.case.meshes import current_meshes, original_meshes, shape_digest
from toothstudio.case.record import AnyEdit, Crop, Erase, Finish, Point, Region, digest
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.jobs import measure
from toothstudio.jobs.compare import is_unscaled
from toothstudio.jobs.edits import checked_region, crop_case, redo_edit, undo_edit
from toothstudio.jobs.export import Exported, export_case, file_label, write_meshes
from toothstudio.jobs.plate import analyse_palate, save_design
from toothstudio.plate.design import Design
from toothstudio.plate.results import PlateSite
from toothstudio.plate.saved import design_among, design_edit, read_design

from .state import Workflow

Prepare = Callable[[Mesh], Mesh]


@dataclass(frozen=True)
class Export:
    folder: Path
    format: str
    names: list[str] | None = None
    by_jaw: bool = False
    decimate_mm: float | None = None
    labels: bool = False
    unscaled: bool = False
    overwrite: bool = False


class ChangedElsewhereError(CaseError):
    """The case on disk is no longer the one that is shown."""


@dataclass(eq=False)
class CaseDocument:
    case: Case
    _saved: bytes = field(init=False)

    def __post_init__(self) -> None:
        self._saved = (self.case.folder / RECORD_FILE).read_bytes()

    def require_current(self) -> None:
        """Another window may have given the number that is shown here to another tooth."""
        if (self.case.folder / RECORD_FILE).read_bytes() != self._saved:
            raise ChangedElsewhereError(
                "The case had changed since it was shown, perhaps in another window. "
                "This is how it is now. Check it, and try again."
            )

    @property
    def workflow(self) -> Workflow:
        return self.case.kind

    @property
    def label(self) -> str:
        return self.case.label

    @property
    def file_label(self) -> str:
        return file_label(self.label)

    @property
    def in_millimetres(self) -> bool:
        return self.case.in_millimetres

    @property
    def edits(self) -> Sequence[AnyEdit]:
        return self.case.record.edits

    @property
    def redoable(self) -> Sequence[AnyEdit]:
        return self.case.redoable

    @property
    def shape(self) -> object:
        """Equal for documents whose meshes are."""
        return self.case.folder, self.case.record.salt, shape_digest(self.case)

    @property
    def measurements(self) -> list[measure.Measurement]:
        return measure.measurements(self.case)

    @property
    def design(self) -> Design:
        return read_design(self.case)[0]

    def meshes(self, prepare: Prepare | None = None) -> dict[str, Mesh]:
        return current_meshes(self.case, prepare)

    def uncropped(self) -> dict[str, Mesh]:
        return original_meshes(self.case)

    def plate_site(self) -> PlateSite:
        return analyse_palate(self.case.folder)

    def cropped(self, region: Region, finish: Finish) -> "CaseDocument":
        return CaseDocument(crop_case(self.case.folder, region, finish))

    def measured(self, points: Sequence[Point]) -> "CaseDocument":
        return CaseDocument(measure.add_measurement(self.case.folder, points))

    def without_measurements(self) -> "CaseDocument":
        return CaseDocument(measure.clear_measurements(self.case.folder))

    def with_design(self, site: PlateSite, design: Design) -> "CaseDocument":
        return CaseDocument(save_design(site, design))

    def undone(self) -> "CaseDocument":
        return CaseDocument(undo_edit(self.case.folder))

    def redone(self) -> "CaseDocument":
        return CaseDocument(redo_edit(self.case.folder))

    def export(self, how: Export) -> Exported:
        options = dict(vars(how))
        return export_case(self.case.folder, options.pop("folder"), **options)


@dataclass(frozen=True, eq=False)
class MeshDocument:
    """Its edits last until it is closed. The file itself is never changed."""

    path: Path
    mesh: Mesh
    edits: tuple[AnyEdit, ...] = ()
    redoable: tuple[AnyEdit, ...] = ()
    case: None = None
    workflow: Workflow = "mesh"
    file_label = "mesh"
    """Not the source's name, which may be the patient's."""

    def require_current(self) -> None:
        """Its edits are kept in this window alone."""

    @property
    def label(self) -> str:
        return self.path.name

    @property
    def in_millimetres(self) -> bool:
        return not is_unscaled(self.path)

    @property
    def shape(self) -> object:
        return self.mesh, digest(self._crops)

    @property
    def measurements(self) -> list[measure.Measurement]:
        return measure.measurements_among(self.edits)

    @property
    def design(self) -> Design:
        return design_among(self.edits)[0]

    @property
    def _crops(self) -> list[Crop]:
        return [edit for edit in self.edits if isinstance(edit, Crop)]

    def meshes(self, prepare: Prepare | None = None) -> dict[str, Mesh]:
        meshes = {"mesh": prepare(self.mesh) if prepare else self.mesh}
        for crop in self._crops:
            meshes = cropped(meshes, crop, {})
        if not meshes:
            raise InputError("That crop would leave nothing, so the mesh was left as it is.")
        return meshes

    def uncropped(self) -> dict[str, Mesh]:
        return {"mesh": self.mesh}

    def plate_site(self) -> PlateSite:
        """A case's own mesh file stands for that case, with all its checks."""
        site = analyse_palate(self.path) if self.path.name.casefold() == "palate.ply" else None
        return site if site and site.case else analyse_palate(self.meshes()["mesh"])

    def cropped(self, region: Region, finish: Finish) -> "MeshDocument":
        return self._with(Crop(checked_region(region), finish, basis=""))

    def measured(self, points: Sequence[Point]) -> "MeshDocument":
        return self._with(measure.measure_edit(points, basis=""))

    def without_measurements(self) -> "MeshDocument":
        return self._with(Erase(basis=""))

    def with_design(self, site: PlateSite, design: Design) -> "MeshDocument":
        design.validate()
        return self._with(design_edit(design))

    def undone(self) -> "MeshDocument":
        return replace(self, edits=self.edits[:-1], redoable=(*self.redoable, self.edits[-1]))

    def redone(self) -> "MeshDocument":
        return replace(self, edits=(*self.edits, self.redoable[-1]), redoable=self.redoable[:-1])

    def export(self, how: Export) -> Exported:
        target = how.folder / f"{self.file_label}{'' if self.in_millimetres else '-unscaled'}.{how.format}"
        if target.exists() and target.samefile(self.path):
            raise InputError("That would replace the file that you opened. Choose another folder.")
        return write_meshes({target: self.meshes()["mesh"]}, how.overwrite, how.decimate_mm)

    def _with(self, edit: AnyEdit) -> "MeshDocument":
        return replace(self, edits=(*self.edits, edit), redoable=())


Document = CaseDocument | MeshDocument
