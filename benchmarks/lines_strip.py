"""A rendered strip, 2,048 pixels wide, cut into blocks and put through a served site."""

import json
import time
from pathlib import Path

import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import heading, link_files, row, run_peer
from roundsman.geometry import Box
from roundsman.inspections.classify.tiles import tile_grid
from roundsman.scenes.steel import DEFECTS, SIDE, render_strip, write_steel
from tests.served import Running, Served, eventually, write_site

WIDTH, BLOCK_LINES, MM_PER_PX = 2048, 1024, 0.5
TIMED_BLOCKS, PEER_BLOCKS = 60, 12


def _site(scratch: Path, name: str) -> Path:
    if not (model := scratch / "strip.rmodel").exists():
        roundsman.teach("classify", write_steel(scratch / "steel", 40, seed=10)).save(model)
    (scratch / name / "blocks").mkdir(parents=True)
    point = {"camera": "line", "model": str(model), "strip": {"mm_per_px": MM_PER_PX, "names": "{coil}_{block}"}}
    camera = {"url": "blocks", "written_after": "0.1s"}
    return write_site(scratch / name, cameras={"line": camera}, points={"strip": point})


def _coil_when_done(site: Running | Served, serial: str, lines: int) -> dict:
    def done() -> dict | None:
        time.sleep(0.2)
        coils = site.items("/points/strip/coils", serial=serial)
        return coils[0] if coils and round(coils[0]["length_m"] * 1000 / MM_PER_PX) == lines else None

    return eventually(done, 600)


def speed(scratch: Path) -> None:
    """From the first block's result being stored to the last one's, with all blocks waiting as BMP files."""
    rng, folder = np.random.default_rng(0), _site(scratch, "speed")
    strip = render_strip(rng, WIDTH, 4 * BLOCK_LINES, [("scratches", 900, 930), ("pits", 300, 2500)])[0]
    for number in range(TIMED_BLOCKS + 1):
        block = strip[number % 4 * BLOCK_LINES :][:BLOCK_LINES]
        Image.fromarray(block).save(folder / "blocks" / f"coil_{number + 1:03}.bmp")
    with Served(folder) as site:
        with site.http.stream("GET", "/events") as events:
            arrivals = []
            for line in events.iter_lines():
                if line.startswith("data:") and (source := json.loads(line[5:]).get("source")):
                    arrivals.append((time.perf_counter(), int(Path(source).stem.partition("_")[2])))
                    if arrivals[-1][1] > TIMED_BLOCKS:
                        break
        coil = _coil_when_done(site, "coil", (TIMED_BLOCKS + 1) * BLOCK_LINES)
    megapixels = WIDTH * BLOCK_LINES / 1e6
    first = max(each for each in arrivals if each[0] - arrivals[0][0] < 0.02)  # results are stored a few at a time
    ours = megapixels * (arrivals[-1][1] - first[1]) / (arrivals[-1][0] - first[0])

    same = [box for each in tile_grid((WIDTH, BLOCK_LINES), (SIDE, SIDE)) for box in each]
    apart = [Box(x, y, x + 224, y + 224) for y in range(0, BLOCK_LINES, 224) for x in range(0, WIDTH, 224)]
    tilings = {"The same overlapping tiles": same, "Tiles of 224 px that do not overlap": apart}
    files = link_files(sorted((folder / "blocks").iterdir())[:PEER_BLOCKS], scratch / "peer")
    heading("Strip speed, in megapixels a second", "The peer is given", "Roundsman", "Peer", "Times as fast")
    for name, seconds in run_peer("nano_tiles", files, json.dumps(tilings)).items():
        theirs = megapixels * PEER_BLOCKS / seconds
        row(f"{name} ({len(tilings[name])} a block)", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")
    reached = ours * 1e6 / WIDTH * MM_PER_PX / 1000 * 60
    print(f"\nAt {MM_PER_PX} mm a line: {reached:.0f} m/min; the coil states {coil['sustained_m_per_min']:.0f} m/min.")


def seams(scratch: Path) -> None:
    """Every defect is painted across a multiple of 1,024 lines, so it lies on a seam at each height of block."""
    rng, lengths = np.random.default_rng(5), 7
    corners = [
        (x + rng.integers(150), n * BLOCK_LINES - rng.integers(50, 150))
        for n in range(1, lengths)
        for x in (50, 750, 1450)
    ]
    defects = [(str(rng.choice(list(DEFECTS))), int(x), int(y)) for x, y in corners]
    strip, boxes = render_strip(rng, WIDTH, lengths * BLOCK_LINES, defects)
    columns = (
        "Lines a block",
        "Defects on seams",
        "Given once",
        "Named right",
        "Other marks",
        "Middle is off by, median",
    )
    heading("Strip: defects across seams", *columns)
    with Running(folder := _site(scratch, "seams")) as site:
        for height in (1024, 256):
            for number, top in enumerate(range(0, len(strip), height), 1):
                Image.fromarray(strip[top : top + height]).save(folder / "blocks" / f"h{height}_{number:03}.bmp")
            coil = _coil_when_done(site, f"h{height}", len(strip))
            marks = site.items(f"/points/strip/coils/{coil['id']}/marks", limit=1000)
            places = [(m["left_mm"], 1000 * m["start_m"], m["right_mm"], 1000 * m["end_m"]) for m in marks]
            found = [Box(*(round(side / MM_PER_PX) for side in place)) for place in places]
            hits = [[number for number, each in enumerate(found) if each.within(box).area] for box in boxes]
            once = [
                (hit[0], name, box)
                for hit, (name, _, _), box in zip(hits, defects, boxes, strict=True)
                if len(hit) == 1
            ]
            offs = [np.linalg.norm(np.subtract(found[n], box).reshape(2, 2).mean(axis=0)) for n, _, box in once]
            named, others = sum(marks[n]["label"] == name for n, name, _ in once), len(marks) - len(once)
            row(height, len(boxes), len(once), named, others, f"{np.median(offs) * MM_PER_PX:.1f} mm")
