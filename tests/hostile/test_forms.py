"""Sound files, as some tools save them, that were once misread or refused."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from roundsman.frames import read_frame, read_frames
from tests.frames.test_video import write_video


def test_a_16_bit_tiff_in_which_zero_is_white(tmp_path):
    stored = np.array([[0, 65535], [257, 0]], np.uint16)
    Image.fromarray(stored).save(tmp_path / "a.tif", tiffinfo={262: 0})
    assert stored.tobytes() in (tmp_path / "a.tif").read_bytes()
    assert read_frame(tmp_path / "a.tif").pixels.tolist() == [[255, 0], [254, 255]]


@pytest.mark.parametrize("compression", [1, 5], ids=["plain", "LZW"])
def test_temperatures_as_64_bit_floats(tmp_path, compression):
    celsius = np.random.default_rng(0).normal(20, 5, (24, 32))
    cv2.imwrite(tmp_path / "a.tif", celsius, [cv2.IMWRITE_TIFF_COMPRESSION, compression])
    np.testing.assert_allclose(read_frame(tmp_path / "a.tif").thermal.celsius, celsius, atol=1e-4)


def test_a_video_whose_title_is_not_utf_8(tmp_path):
    data = write_video(tmp_path / "a.mkv").read_bytes()
    assert b"Lavf" in data
    (tmp_path / "a.mkv").write_bytes(data.replace(b"Lavf", "泵房".encode("gbk")))
    assert len(list(read_frames(tmp_path / "a.mkv"))) == 20


def test_a_video_that_was_trimmed_without_encoding_it_again(tmp_path):
    with av.open(write_video(tmp_path / "whole.mp4")) as whole, av.open(tmp_path / "a.mp4", "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in (each for each in whole.demux() if each.size):
            packet.pts = packet.dts = packet.pts - round(1 / packet.time_base)
            packet.stream = stream
            trimmed.mux(packet)
    assert len(list(read_frames(tmp_path / "a.mp4"))) == 10
