import pytest
from PIL import Image

import roundsman
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene


@pytest.fixture(scope="session")
def scene():
    return FloorScene(seed=0)


@pytest.fixture(scope="session")
def write_frames(tmp_path_factory):
    """Writes pictures to a new folder; those given by keyword go to a folder of that name inside it."""

    def write(pictures=(), **folders):
        root = tmp_path_factory.mktemp("floor")
        for name, each in {".": pictures, **folders}.items():
            (root / name).mkdir(exist_ok=True)
            for number, pixels in enumerate(each):
                Image.fromarray(pixels).save(root / name / f"{number:03}.png", compress_level=1)
        return root

    return write


@pytest.fixture(scope="session")
def dry_frames(scene):
    return [scene.frame(n, person=(n / 5, 0.8) if n in (2, 3) else None).pixels for n in range(10)]


@pytest.fixture(scope="session")
def model(write_frames, dry_frames):
    return roundsman.teach("leak", write_frames(dry_frames), zones={"floor": FLOOR_ZONE})
