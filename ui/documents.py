"""What can be open: a case, or a mesh file on its own. Methods do slow work and return new documents."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from toothstudio.case.folder import Case
from toothstudio.case.meshes import current_meshes
from toothstudio.case.record import ConfirmOrientation, Crop, Point, Scale
from toothstudio.errors import InputError
from toothstudio.geometry.cropping import crop_to_box
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges
from toothstudio.jobs.compare import is_unscaled
from toothstudio.jobs.edits import crop_case, undo_edit
from toothstudio.jobs.export import export_case, write_meshes

from .state import Workflow

Box = tuple[Point, Point]
Prepare = Callable[[Mesh], Mesh]
EDIT_NAMES = {Crop: "crop", Scale: "size", ConfirmOrientation: "confirmation"}


@dataclass(frozen=True)
class Export:
    folder: Path
    format: str
    names: list[str] | None = None
    unscaled: bool = False
    overwrite: bool = False


@dataclass(frozen=True, eq=False)
class CaseDocument:
    case: Case

    @property
    def workflow(self) -> Workflow:
        return self.case.kind

    @property
    def label(self) -> str:
        return self.case.label

    @property
    def in_millimetres(self) -> bool:
        return self.case.in_millimetres

    @property
    def last_edit(self) -> str:
        return EDIT_NAMES[type(self.case.record.edits[-1])] if self.case.record.edits else ""

    def meshes(self, prepare: Prepare | None = None) -> dict[str, Mesh]:
        return current_meshes(self.case, prepare)

    def cropped(self, box: Box) -> "CaseDocument":
        return CaseDocument(crop_case(self.case.folder, *box))

    def undone(self) -> "CaseDocument":
        return CaseDocument(undo_edit(self.case.folder))

    def export(self, how: Export) -> list[Path]:
        return export_case(
            self.case.folder,
            how.folder,
            format=how.format,
            names=how.names,
            unscaled=how.unscaled,
            overwrite=how.overwrite,
        )


@dataclass(frozen=True, eq=False)
class MeshDocument:
    """Its crops last until it is closed. The file itself is never changed."""

    path: Path
    mesh: Mesh
    crops: tuple[Box, ...] = ()
    case: None = None
    workflow: Workflow = "mesh"

    @property
    def label(self) -> str:
        return self.path.name

    @property
    def in_millimetres(self) -> bool:
        return not is_unscaled(self.path)

    @property
    def last_edit(self) -> str:
        return EDIT_NAMES[Crop] if self.crops else ""

    def meshes(self, prepare: Prepare | None = None) -> dict[str, Mesh]:
        mesh = prepare(self.mesh) if prepare else self.mesh
        closed = bool(self.crops) and not len(border_edges(mesh.faces))
        for box in self.crops:
            mesh = crop_to_box(mesh, np.array(box), cap=closed)
        if not len(mesh.faces):
            raise InputError("Nothing lies inside the box, so the mesh was left as it is.")
        return {"mesh": mesh}

    def cropped(self, box: Box) -> "MeshDocument":
        return replace(self, crops=(*self.crops, box))

    def undone(self) -> "MeshDocument":
        return replace(self, crops=self.crops[:-1])

    def export(self, how: Export) -> list[Path]:
        # Not the source's name, which may be the patient's.
        target = how.folder / f"{'mesh' if self.in_millimetres else 'mesh-unscaled'}.{how.format}"
        if target.exists() and target.samefile(self.path):
            raise InputError("That would replace the file that you opened. Choose another folder.")
        write_meshes({target: self.meshes()["mesh"]}, how.overwrite)
        return [target]


Document = CaseDocument | MeshDocument
