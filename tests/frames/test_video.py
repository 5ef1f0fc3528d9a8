import av
import numpy as np
import pytest

from roundsman.errors import UnreadableError
from roundsman.frames import read_frames


def write_video(path, count=20, rotation=0, **options):
    rng = np.random.default_rng(0)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("mpeg4", rate=10, width=96, height=64, bit_rate=8_000_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(count):
            pixels = rng.integers(0, 40, (64, 96, 3), np.uint8)
            pixels[:32, :32] = 0
            pixels[:32, :32, 0] = 100 + 7 * number
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["a.mp4", "b.MKV", "видео.avi", "d.ts"])
def test_frames_come_in_order_with_their_times(tmp_path, name):
    frames = list(read_frames(write_video(tmp_path / name)))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(20) / 10, atol=1e-3)
    np.testing.assert_allclose(
        [frame.pixels[8:24, 8:24, 0].mean() for frame in frames], 100 + 7 * np.arange(20), atol=6
    )


def test_a_phone_held_upright(tmp_path):
    frame = next(read_frames(write_video(tmp_path / "a.mp4", rotation=-90)))
    assert frame.size == (64, 96)
    assert frame.pixels[:32, 32:, 0].mean() > 80  # a clockwise turn takes the top left corner to the top right


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_cut_off_video_does_not_end_quietly(tmp_path, name, options):
    path = write_video(tmp_path / name, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableError, match="cut off"):
        list(read_frames(path))


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnreadableError, match="not a video"):
        list(read_frames(tmp_path / "list.mp4"))
