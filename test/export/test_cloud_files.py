import struct

import lzf
import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from qsr import QsrError
from qsr.export import cloud
from qsr.export.cloud import Grid, Points, joined
from qsr.export.cloud_file import CloudFile

RNG = np.random.default_rng(0)
XYZ = RNG.integers(-8, 8, (300, 3)).astype(np.float32) / 4
RGB = RNG.integers(0, 256, (300, 3), dtype=np.uint8)
PLY = b"ply\nformat ascii 1.0\nelement vertex 2\n"
PLY += b"property float x\nproperty float y\nproperty float z\nend_header\n"
PCD = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 2\nHEIGHT 1\nDATA "


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(cloud, "CHUNK", 64)


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "cloud").write_bytes(content)
        return joined(list(CloudFile(tmp_path / "cloud")))

    return run


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_mesh_from_trimesh_gives_its_vertices(read, encoding):
    mesh = trimesh.Trimesh(XYZ, [[0, 1, 2]], vertex_colors=RGB, process=False)
    points = read(mesh.export(file_type="ply", encoding=encoding))
    assert np.array_equal(points.positions, XYZ) and np.array_equal(points.colors, RGB)


@pytest.mark.parametrize("encoding", [Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_a_pcd_from_pypcd4_loses_only_its_nans(tmp_path, encoding):
    holed = np.where(np.arange(300)[:, None] % 3, XYZ, np.nan)
    table = np.column_stack([holed, PointCloud.encode_rgb(RGB)])
    PointCloud.from_xyzrgb_points(table).save(tmp_path / "a.pcd", encoding)
    points, kept = joined(list(file := CloudFile(tmp_path / "a.pcd"))), np.arange(300) % 3 > 0
    assert np.array_equal(points.positions, XYZ[kept]) and np.array_equal(points.colors, RGB[kept])
    assert file.skipped == 100


@pytest.mark.parametrize("color", [b"4294934528", b"16744448", b"2.3463969e-38"])
def test_pcl_writes_a_colour_as_text_in_several_ways(read, color):
    header = b"# .PCD v.7\r\nFIELDS x y z rgb\r\nSIZE 4 4 4 4\r\nTYPE F F F F\r\nPOINTS 2\r\nDATA ascii\r\n"
    points = read(header + b"nan nan nan 0\r\n1 2 3 " + color + b"\r\n")
    assert points.positions.tolist() == [[1, 2, 3]] and points.colors.tolist() == [[255, 128, 0]]


def test_pcl_padding_and_fields_of_several_numbers(read):
    header = b"FIELDS x y z _ h _\nSIZE 4 4 4 1 2 1\nTYPE F F F U U U\nCOUNT 1 1 1 4 3 2\nPOINTS 300\nDATA "
    rows = np.hstack([XYZ, np.zeros((300, 3), np.float32)])
    assert np.array_equal(read(header + b"binary\n" + rows.tobytes()).positions, XYZ)
    packed = lzf.compress(columns := XYZ.T.tobytes() + bytes(1800))
    body = struct.pack("<II", len(packed), len(columns)) + packed
    assert np.array_equal(read(header + b"binary_compressed\n" + body).positions, XYZ)


def test_big_endian_doubles_after_another_element(read):
    lines = [
        "ply",
        "format binary_big_endian 1.0",
        "element camera 1",
        "property int32 k",
        "element vertex 1",
    ]
    lines += [f"property double {name}" for name in ("x", "y", "z", "red", "green", "blue")]
    points = read(
        "\n".join([*lines, "end_header\n"]).encode() + struct.pack(">i6d", 7, 5e6 + 0.001, 2, 3, 1, 0, 0)
    )
    assert points.positions.tolist() == [[5e6 + 0.001, 2, 3]] and points.colors.tolist() == [[255, 0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no complete PLY or PCD header"),
        (b"\x89PNG\r\n\x1a\n\0\0", "no complete PLY or PCD header"),
        (PLY + b"1 2 3\n", "ends before"),
        (PLY + b"1 2\n3 4\n", "promises 3 numbers"),
        (PLY + b"1 2 3\n1 b 3\n", "could not convert"),
        (PLY + b"nan 2 3\n1 inf 3\n", "no finite points"),
        (PLY.replace(b"float z", b"float w"), "no x, y and z"),
        (PLY.replace(b"float z", b"nonsense z"), "header is faulty"),
        (PLY.replace(b"vertex 2", b"vertex 0"), "no finite points"),
        (PLY.replace(b"ascii", b"binary_little_endian").replace(b" 2", b" 99999999999"), "ends before"),
        (PCD + b"zip\n", "is not ascii, binary"),
        (PCD + b"binary_compressed\n" + struct.pack("<II", 4, 24) + b"\xff" * 4, "damaged"),
        (PCD + b"binary_compressed\n" + struct.pack("<II", 40, 24), "ends before"),
    ],
)
def test_a_faulty_file_says_what_is_wrong(read, content, message):
    with pytest.raises(QsrError, match=message):
        read(content)


def test_the_grid_coarsens_to_stay_within_its_bound(monkeypatch):
    monkeypatch.setattr(cloud, "MOST_CELLS", 200)
    chunks = [Points(RNG.uniform(-1, 1, (100, 3))) for _ in range(30)]
    grid, positions = Grid(chunks, 0.01), joined(chunks).positions
    assert len(grid.points) <= 200 and grid.count == 3000
    assert np.array_equal(grid.points.positions[grid.rows(positions)] // grid.cell, positions // grid.cell)
