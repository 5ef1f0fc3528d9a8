"""Small files that ask for far more memory or time than their size suggests. Each must be refused, for its cause."""

import io
import os
import struct
import zipfile
import zlib
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image

import roundsman
from roundsman.backbones.graph import GraphWriter
from roundsman.datasets.label_files import read_class_names, read_voc
from roundsman.datasets.readings import load_readings
from roundsman.frames import read_frame
from tests.hostile.capped import ROOT

MODEL = ROOT / "tests/released/format-1/classify.rmodel"


def refused(read, path, cause):
    try:
        read(path)
    except roundsman.RoundsmanError as error:
        if cause not in str(error):
            raise AssertionError(str(error)) from None
        raise
    raise AssertionError("it was not refused")


def _cases(folder, read, files):
    for name, (data, cause) in files.items():
        (folder / name).write_bytes(data)
        yield name, partial(refused, read, folder / name, cause)


def npy(shape, dtype="<f4"):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def frames(folder, *_):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    Image.new("F", (8, 8)).save(tiff := io.BytesIO(), "TIFF")
    np.savez(npz := io.BytesIO(), np.zeros((8, 8)))
    rows = b"21.5,22.5,20.5,23.5\n" * 4
    files = {
        "huge.png": (png, "over the limit"),
        "huge.tif": (tiff.getvalue().replace(b"\4\0\1\0\0\0\x08\0", b"\4\0\1\0\0\0\0\x30", 2), "a thermal frame has"),
        "huge.npy": (npy((10**6, 10**6)), "cut off"),
        "zipped.npy": (npz.getvalue(), "not a NumPy array"),
        "lines.csv": (b"\n" * 30_000_000, "lines for a table"),
        "cells.csv": (b"10," * 18_000_000, "readings"),
        "digits.csv": (b"1" * 120_000 + b"x,1,1,1\n", "not a table"),
        "slashes.csv": (b"/a" * 60_000 + b"\n" + b"in \xc2\xb0C or \xc2\xb0F\n" + rows, "both C and F"),
        "playlist.mp4": (b"ffconcat version 1.0\nfile huge.png\n", "not a video"),
    }
    return _cases(folder, read_frame, files)


def labels(folder, *_):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    xml = {
        "laughs.xml": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><annotation>&e10;</annotation>'.encode(), "not Pas"),
        "other.xml": (b'<!DOCTYPE a [<!ENTITY e SYSTEM "laughs.xml">]><annotation>&e;</annotation>', "not Pascal"),
        "long.xml": (b"<annotation>" + b"<a/>" * 5_000_000, "over the limit"),
    }
    yaml = {
        "laughs.yaml": (f"a0: &a0 x\n{aliases}names: *a12".encode(), "must list them"),
        "deep.yaml": (b"names: " + b"[" * 600, "not a list"),
        "long.yaml": (b"- a\n" * 100_000, "over the limit"),
    }
    tables = {
        "digits.csv": (b"file,value\na.png," + b"1" * 120_000 + b"x\n", "not a plain number"),
        "name.csv": (b"file,value\n" + b"a" * 5000 + b",1\n", "there is no file"),
    }
    for read, files in ((read_voc, xml), (read_class_names, yaml), (load_readings, tables)):
        yield from _cases(folder, read, files)
    os.mkfifo(folder / "pipe")
    for read in (read_voc, load_readings, read_frame, roundsman.load):
        yield "a pipe", partial(refused, read, folder / "pipe", "device")


def _model(name, content, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(MODEL) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for member in set(old.namelist()) - {name}:
            new.writestr(member, old.read(member))
        new.writestr(name, content, method)
    return file.getvalue()


def _understated():
    """Its last member says that it holds 1,000 bytes, and unpacks to 4 GB."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    data = bytearray(_model("example.npy", block * 256))
    entry = data.rindex(b"PK\1\2")
    struct.pack_into("<H", data, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", data, entry + 24, 1000)
    return data


def _graph(write):
    graph = GraphWriter()
    return graph.finish([graph.op("Add", graph.op("Cast", "pixels", to=TensorProto.FLOAT), write(graph))])


def _with(*, node=None, **parts):
    """Joined messages merge, so these are added to a sound graph."""
    with zipfile.ZipFile(MODEL) as archive:
        graph = onnx.GraphProto(node=[node] if node else [], sparse_initializer=parts.pop("sparse", []))
        return _model(
            "backbone.onnx", archive.read("backbone.onnx") + onnx.ModelProto(graph=graph, **parts).SerializeToString()
        )


def models(folder, *_):
    loop = helper.make_node("Loop", [], [])
    branch = helper.make_node("If", [], [], then_branch=helper.make_graph([loop], "", [], []))
    greedy = _graph(lambda graph: graph.op("ReduceSum", graph.op("ConstantOfShape", [25_000, 25_000])))
    files = {
        "understated": (_understated(), "damaged"),
        "bzip2": (_model("example.npy", npy((1,)) + bytes(4), zipfile.ZIP_BZIP2), "damaged"),
        "huge array": (_model("example.npy", npy((10**6, 10**6))), "damaged"),
        "empty array": (_model("spare.npy", npy((0, 10**12))), "damaged"),
        "NaN": (_model("head0/limits.npy", npy((2,)) + struct.pack("<2f", np.nan, 1)), "damaged"),
        "greedy": (_model("backbone.onnx", greedy), "damaged"),
        "loop": (_with(node=loop), "operator 'Loop'"),
        "inner loop": (_with(node=branch), "operator 'Loop'"),
        "search": (_with(node=helper.make_node("BeamSearch", [], [], domain="com.microsoft")), "operator 'BeamSearch'"),
        "custom": (_with(node=helper.make_node("PyOp", [], [], domain="ai.onnx.contrib")), "operator 'PyOp'"),
        "function": (_with(functions=[onnx.FunctionProto(name="f")]), "defines functions"),
        "sparse": (_with(sparse=[onnx.SparseTensorProto(dims=[10**12])]), "sparse"),
        "long": (_model("backbone.onnx", _graph(lambda g: [g.op("Abs", "x") for _ in range(10_001)][-1])), "steps"),
    }
    return _cases(folder, roundsman.load, files)
