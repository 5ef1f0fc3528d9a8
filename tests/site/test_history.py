import io

import numpy as np
from PIL import Image

from roundsman.scenes import catenary
from tests.served import Running, eventually, login, write_site


def test_a_cool_picture_does_not_look_hotter_than_the_one_that_alarmed(tmp_path, cameras):
    def line(rise_k):
        rng = np.random.default_rng(0)
        return [catenary.render_line(rng, ambient_c=10, rises_k=(4, rise_k, 4), hot_backgrounds=False).celsius] * 2

    def grey(path):
        return np.asarray(Image.open(io.BytesIO(site.http.get(path).content)).convert("L"), float)

    mast = cameras.add("mast", line(4))
    point = {"camera": "mast", "kind": "thermal", "zones": catenary.ZONES, "every": "50ms"}
    with Running(write_site(tmp_path, cameras={"mast": login(mast)}, points={"clamps": point})) as site:
        site.point_once("clamps", verdict="pass")
        mast.pictures = line(50)
        [alarm] = eventually(site.alarms)
        hot, cool = (grey(f"/alarms/{alarm['id']}/evidence/{view}") for view in ("raw", "good"))
        assert grey("/points/clamps/picture?view=marked&longest=200").shape == (200, 200)
    assert np.median(np.abs(hot - cool)) < 3
    assert cool.max() < hot.max() - 100
