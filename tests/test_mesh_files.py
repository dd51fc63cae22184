import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
import pyvista
from mesh_shapes import as_trimesh, assert_same_mesh, ball, cast, molar, palate, pose, resized, saved
from plate_palates import cleft

from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.cropping import crop_to_box
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, inside_out, merge_meshes
from toothstudio.io import mesh_parsing
from toothstudio.io.meshes import MESH_FORMATS, MeshUnitError, read_mesh, read_own_mesh, write_mesh

FORMS = [*MESH_FORMATS, "ascii.stl", "ascii.ply"]


def foreign(mesh, folder, form):
    """The mesh as another library writes it, where one can."""
    path = folder / f"scan.{form}"
    if form in ("3mf", "glb"):
        return saved(mesh, path)
    pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces).save(path, binary="ascii" not in form)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_any_pose_reads_the_same(tmp_path, form):
    tooth = molar().transformed(pose(1))
    assert_same_mesh(read_mesh(foreign(tooth, tmp_path, form)), tooth)


def test_binary_stl_that_starts_with_solid_under_an_upper_case_name(tmp_path):
    path = saved(molar(), tmp_path / "Zähne 歯.STL")
    path.write_bytes(b"solid scan facet normal".ljust(80) + path.read_bytes()[80:] + b"\r\n")
    assert_same_mesh(read_mesh(path), molar())


def test_obj_with_quads_groups_textures_and_a_foreign_comment(tmp_path):
    corners = "".join(f"v {x} {y} {z}\r\n" for x in (0, 9) for y in (0, 8) for z in (0, 7))
    quads = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    faces = [
        f"usemtl m{n % 2}\r\nf " + " ".join(f"{v}/1" for v in quad.split()) for n, quad in enumerate(quads)
    ]
    text = f"# Müller\r\nmtllib gone.mtl\r\n{corners}vt 0 0\r\n" + "\r\n".join(faces)
    (tmp_path / "block.obj").write_bytes(text.encode("cp1252"))
    assert as_trimesh(read_mesh(tmp_path / "block.obj")).volume == pytest.approx(9 * 8 * 7)


def open_crown():
    return crop_to_box(molar(), np.array([[-9, -9, 2.1], [9, 9, 9]]), cap=False)


@pytest.mark.parametrize(
    ("shape", "flipped"), [(molar, 0.5), (molar, 1), (cast, 1), (open_crown, 1), (palate, 0), (palate, 0.3)]
)
def test_unmerged_vertices_flipped_normals_repeats_and_specks(tmp_path, shape, flipped):
    clean = shape().transformed(pose(2))
    corners = clean.vertices[clean.faces]
    turn = np.random.default_rng(0).random(len(corners)) < flipped
    corners[turn] = corners[turn, ::-1]
    corners = np.concatenate([corners, corners[:9], corners[:9, [0, 0, 1]]]).reshape(-1, 3)
    soup = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    specks = [ball(0.3, 1).transformed(pose(seed)) for seed in range(5)]
    assert_same_mesh(read_mesh(saved(merge_meshes([soup, *specks]), tmp_path / "scan.ply")), clean)


@pytest.mark.parametrize("turn", [lambda mesh: mesh, inside_out], ids=["right", "inside out"])
def test_an_open_palate_faces_the_air_whichever_way_it_was_saved(tmp_path, turn):
    clean = cleft().palate.transformed(pose(1))
    found = read_mesh(saved(turn(clean), tmp_path / "scan.stl"))
    assert area_vectors(found).sum(0) == pytest.approx(area_vectors(clean).sum(0), abs=10)


def test_separate_teeth_are_all_kept_and_each_faces_out(tmp_path):
    small = ball(2.0).transformed(pose(3))
    path = saved(merge_meshes([cast(), inside_out(small)]), tmp_path / "scan.stl")
    assert_same_mesh(read_mesh(path), merge_meshes([cast(), small]))


@pytest.mark.parametrize(("unit", "mm"), [("m", 1000), ("cm", 10), ("inch", 25.4)])
def test_other_units_are_refused_with_the_size_and_read_when_named(tmp_path, unit, mm):
    path = saved(resized(ball(20.0), 1 / mm), tmp_path / "scan.stl")
    with pytest.raises(MeshUnitError, match=rf"is {40 / mm:.3g} mm across.*{unit} would make it 40 mm"):
        read_mesh(path)
    assert_same_mesh(read_mesh(path, unit), ball(20.0))


def test_an_arch_in_centimetres_is_not_taken_for_a_crown(tmp_path):
    assert_same_mesh(read_mesh(saved(ball(2.7), tmp_path / "crown.stl")), ball(2.7))
    arch = saved(resized(palate(), 0.15), tmp_path / "arch.stl")
    with pytest.raises(MeshUnitError, match="cm would make it"):
        read_mesh(arch)
    assert_same_mesh(read_mesh(arch, "mm"), resized(palate(), 0.15))


def test_a_3mf_is_read_in_the_unit_that_it_states(tmp_path):
    source = zipfile.ZipFile(saved(ball(2.0), tmp_path / "mm.3mf"))
    with source, zipfile.ZipFile(tmp_path / "cm.3mf", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"millimeter", b"centimeter"))
    assert_same_mesh(read_mesh(tmp_path / "cm.3mf"), ball(20.0))


def test_a_wrong_unit_is_refused_too(tmp_path):
    with pytest.raises(MeshUnitError, match="mm would make it"):
        read_mesh(saved(cast(), tmp_path / "cast.stl"), "inch")


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("huge.stl", bytes(80) + (20_000_001).to_bytes(4, "little")),
        ("huge.ply", b"ply\nformat ascii 1.0\nelement vertex 9\nelement face 20000001\nend_header\n"),
    ],
    ids=["stl", "ply"],
)
def test_too_many_triangles_are_refused_from_the_header(tmp_path, name, header):
    (tmp_path / name).write_bytes(header)
    with pytest.raises(InputError, match="20 million triangles"):
        read_mesh(tmp_path / name)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_the_triangle_limit(tmp_path, monkeypatch, form):
    monkeypatch.setattr(mesh_parsing, "MAX_TRIANGLES", len(ball().faces) // 2)
    with pytest.raises(InputError, match="million triangles"):
        read_mesh(foreign(ball(), tmp_path, form))


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_off_file_is_refused(tmp_path, form):
    path = foreign(molar(), tmp_path, form)
    whole = path.read_bytes()
    for share in (0, 0.0001, 0.2, 0.5, 0.8, 0.97):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match="damaged"):
            read_mesh(path)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", FORMS)
def test_flipped_bytes_give_a_message_or_a_sound_mesh(tmp_path, form):
    path, random = foreign(ball(5.0, 1), tmp_path, form), np.random.default_rng(0)
    whole, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(30):
        damaged = whole.copy()
        damaged[random.integers(len(whole), size=4)] = random.integers(256, size=4)
        path.write_bytes(damaged.tobytes())
        try:
            mesh = read_mesh(path)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(mesh.vertices[mesh.faces]).all()
    assert refused


def test_missing_files_point_clouds_and_other_kinds_are_named(tmp_path):
    pyvista.PolyData(ball().vertices).save(tmp_path / "points.ply")
    for name, words in [
        ("gone.stl", "cannot be opened"),
        ("points.ply", "point cloud"),
        ("a.dcm", "not a mesh"),
    ]:
        with pytest.raises(InputError, match=words):
            read_mesh(tmp_path / name)


def read_elsewhere(path):
    if path.suffix == ".3mf":
        model = ElementTree.fromstring(zipfile.ZipFile(path).read("3D/3dmodel.model"))
        assert model.get("unit") == "millimeter"
        vertices = [[float(vertex.get(axis)) for axis in "xyz"] for vertex in model.iterfind(".//{*}vertex")]
        faces = [[int(face.get(f"v{n}")) for n in "123"] for face in model.iterfind(".//{*}triangle")]
        return Mesh(np.array(vertices), np.array(faces))
    found, mm = pyvista.read(path), 1.0
    while isinstance(found, pyvista.MultiBlock):
        found, mm = found[0], 1000.0
    return Mesh(np.array(found.points, float) * mm, found.regular_faces)


@pytest.mark.parametrize("format", MESH_FORMATS)
def test_another_library_finds_the_same_size_place_and_handedness(tmp_path, format):
    tooth = molar().transformed(pose(4))
    tooth = tooth.with_attributes(colour=np.full(tooth.vertices.shape, 200, np.uint8))
    assert_same_mesh(read_elsewhere(saved(tooth, tmp_path / f"tooth.{format}")), tooth)


def test_our_ply_keeps_order_and_attributes(tmp_path):
    random, count = np.random.default_rng(0), len(palate().vertices)
    attributes = {
        "colour": random.integers(256, size=(count, 3), dtype=np.uint8),
        "confidence": random.random(count, np.float32),
        "origin": random.integers(3, size=count, dtype=np.uint8),
    }
    path = saved(palate().with_attributes(**attributes), tmp_path / "palate.ply")
    mesh = read_own_mesh(path)
    assert np.array_equal(mesh.faces, palate().faces)
    assert np.array_equal(mesh.vertices, palate().vertices.astype(np.float32))
    np.testing.assert_equal(mesh.attributes, attributes)
    assert np.array_equal(pyvista.read(path)["RGB"], attributes["colour"])
    whole = path.read_bytes()
    for damaged in (whole[:-20], whole[:-1] + b"\x7f"):
        path.write_bytes(damaged)
        with pytest.raises(CaseError, match="damaged"):
            read_own_mesh(path)


def test_an_unknown_format_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="stl"):
        write_mesh(ball(), tmp_path / "tooth.step")
    assert not list(tmp_path.iterdir())


def test_opening_a_case_loads_no_slow_library():
    code = "import sys, toothstudio.case.meshes; print([*{'scipy', 'trimesh'} & {*sys.modules}])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
