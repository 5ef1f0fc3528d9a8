"""Parts that lie anywhere, surfaces of any shape, and strips: each works with no option."""

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.geometry import Box
from roundsman.scenes.noise import mottle, photograph, soften

SIDE = 400


def taught(folder, pictures, **options):
    folder.mkdir(exist_ok=True)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number:02}.png")
    roundsman.teach("anomaly", folder, **options).save(folder.with_suffix(".rmodel"))
    return roundsman.load(folder.with_suffix(".rmodel"))


def not_passed(model, pictures):
    return sum(model.inspect(picture).verdict != "pass" for picture in pictures)


def bracket(rng, *, turn_deg=None, shift=None, nick=False, hole=True):
    """A small steel bracket on a belt, and where its nick is."""
    cover = np.zeros((SIDE, SIDE), np.uint8)
    cv2.rectangle(cover, (120, 180), (280, 220), 1, -1)
    cv2.circle(cover, (130, 200), 38, 1, -1)
    cv2.circle(cover, (130, 200), 14, int(not hole), -1)
    if nick:
        cv2.circle(cover, (240, 180), 7, 0, -1)
    pose = cv2.getRotationMatrix2D((200, 200), rng.uniform(0, 360) if turn_deg is None else turn_deg, 1)
    pose[:, 2] += rng.uniform(-70, 70, 2) if shift is None else shift
    placed = soften(cv2.warpAffine(cover.astype("f4"), pose, (SIDE, SIDE)), 0.7)
    scene = (190 + 2 * mottle(rng, SIDE, SIDE, 60)) * (1 - placed) + (70 + 3 * mottle(rng, SIDE, SIDE, 3)) * placed
    return photograph(rng, scene), pose @ (240, 182, 1)


def biscuit(rng, *, present=True, broken=False):
    rows, columns = np.mgrid[:256, :256] - rng.uniform(100, 156, (2, 1, 1))
    reach = np.hypot(columns / rng.uniform(45, 85), rows / rng.uniform(45, 85)) + 0.12 * mottle(rng, 256, 256, 30)
    cover = (reach < 1) & present & ~(broken & (np.abs(columns + 4 * mottle(rng, 256, 256, 14)) < 5))
    cover = soften(cover, 0.7)[..., None]
    crumb = np.array([200, 160, 90]) + 14 * mottle(rng, 256, 256, 7)[..., None]
    return photograph(rng, (crumb * cover + (60 + 3 * mottle(rng, 256, 256, 2))[..., None] * (1 - cover)).astype("f4"))


def surface(rng, width, height, pit_at=None):
    scene = 130 + 5 * mottle(rng, width, height, 12, 2) + 8 * mottle(rng, width, height, 150)
    if pit_at:
        cv2.circle(scene, pit_at, 2, 40, -1)
    return photograph(rng, scene)


def strip(rng, length=2000, pit_at=None):
    picture = surface(rng, length, 128, pit_at)
    picture[:, : rng.integers(95, 105)] = 250
    return picture


@pytest.fixture(scope="module")
def brackets(tmp_path_factory):
    rng = np.random.default_rng(0)
    return taught(tmp_path_factory.mktemp("loose") / "good", [bracket(rng)[0] for _ in range(24)])


def test_a_small_part_at_any_angle_is_turned_upright_and_its_flaw_is_marked_where_it_lies(brackets):
    rng = np.random.default_rng(1)
    assert "found and turned upright" in brackets.summary
    assert not_passed(brackets, (bracket(rng)[0] for _ in range(20))) <= 2
    for turn_deg in (10, 100, 185, 300):
        picture, (x, y) = bracket(rng, turn_deg=turn_deg, nick=True)
        result = brackets.inspect(picture, explain=True)
        box, heat = result.findings[0].box, result.evidence.heat
        assert box.x0 <= x <= box.x1
        assert box.y0 <= y <= box.y1
        assert box.area < 80**2
        assert np.hypot(*(np.divide(np.unravel_index(heat.argmax(), heat.shape), heat.shape) * SIDE - (y, x))) < 25


def test_a_loose_part_that_lacks_its_hole_is_cut_off_or_is_absent_fails(brackets):
    rng = np.random.default_rng(2)
    odd = bracket(rng, hole=False), bracket(rng, turn_deg=0, shift=(150, 0)), bracket(rng, shift=(900, 0))
    assert [brackets.inspect(picture).verdict for picture, _ in odd] == ["fail"] * 3


def test_parts_that_move_but_never_turn_must_not_be_turned_over(tmp_path):
    rng = np.random.default_rng(3)
    model = taught(tmp_path / "good", [bracket(rng, turn_deg=rng.uniform(-3, 3))[0] for _ in range(16)])
    assert "hardly turn" in model.summary
    assert not_passed(model, (bracket(rng, turn_deg=rng.uniform(-3, 3))[0] for _ in range(12))) <= 2
    assert model.inspect(bracket(rng, turn_deg=180)[0]).verdict == "fail"


def test_parts_of_varied_form_pass_whole_and_fail_broken_or_absent(tmp_path):
    rng = np.random.default_rng(4)
    model = taught(tmp_path / "good", [biscuit(rng) for _ in range(24)])
    assert "differ in form" in model.summary
    assert not_passed(model, (biscuit(rng) for _ in range(16))) <= 2
    assert [model.inspect(biscuit(rng, broken=True)).verdict for _ in range(4)] == ["fail"] * 4
    assert model.inspect(biscuit(rng, present=False)).verdict == "fail"


def test_a_surface_cut_to_many_shapes_is_taught_whole_and_judged_at_any_shape(tmp_path):
    rng = np.random.default_rng(5)
    model = taught(
        tmp_path / "good", [surface(rng, *rng.integers(120, 420, 2)) for _ in range(20)], zones={"all": (0, 0, 1, 1)}
    )
    assert len(model.teaching.digests) == 20
    assert "any shape and size" in model.summary
    sizes = (90, 500), (600, 130), (300, 300), (150, 150), (400, 250), (200, 380)
    assert not_passed(model, (surface(rng, *size) for size in sizes)) <= 1
    for width, height in sizes:
        x, y = width - 12, height // 2
        assert model.inspect(surface(rng, width, height, (x, y))).findings[0].box.iou(Box(x - 2, y - 2, x + 2, y + 2))
    assert "too small" in model.inspect(surface(rng, 12, 300)).reason
    assert "too large" in model.inspect(np.tile(surface(rng, 400, 400), (12, 12))).reason


def test_a_strip_of_another_length_is_judged_and_a_pit_of_a_few_pixels_fails(tmp_path):
    rng = np.random.default_rng(6)
    model = taught(tmp_path / "good", [strip(rng) for _ in range(12)])
    assert "surface or a strip" in model.summary
    assert not_passed(model, (strip(rng, length) for length in (2000, 2000, 2000, 1500, 3000))) <= 1
    for length in (2000, 3000):
        assert model.inspect(strip(rng, length, (1400, 60))).findings[0].box.iou(Box(1398, 58, 1402, 62))


def test_a_mesh_at_any_angle_is_a_surface_and_is_inspected_into_its_corners(tmp_path):
    rng = np.random.default_rng(8)

    def mesh():
        rows, columns = np.mgrid[:280, :280] + rng.uniform(0, 40, (2, 1, 1))
        places = (columns + 1j * rows) * np.exp(1j * rng.uniform(0, np.pi)) / 6
        return photograph(rng, (128 + 40 * (np.sin(places.real) + np.sin(places.imag))).astype("f4"))

    model = taught(tmp_path / "good", [mesh() for _ in range(16)])
    assert "surface or a strip" in model.summary
    for corner in ((12, 12), (268, 12), (12, 268), (268, 268)):
        assert model.inspect(cv2.circle(mesh(), corner, 8, 0, -1)).verdict == "fail"


def test_teaching_warns_when_good_parts_hide_flaws(brackets, tmp_path):
    rng = np.random.default_rng(7)

    def scrap():
        picture = 128 + 25 * mottle(rng, 200, 200, rng.uniform(2, 30))
        for _ in range(rng.integers(0, 12)):
            cv2.line(
                picture, rng.integers(0, 200, 2), rng.integers(0, 200, 2), int(rng.integers(256)), rng.integers(1, 6)
            )
        return photograph(rng, picture)

    model = taught(tmp_path / "good", [scrap() for _ in range(10)])
    assert model.advice[0].startswith("This model will let bad parts through")
    assert "more good pictures" in model.advice[1]
    assert model.advice[0] in model.summary
    assert "Trial flaws: it caught" in brackets.summary
    assert not brackets.advice
