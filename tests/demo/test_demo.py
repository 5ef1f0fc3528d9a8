import re


def test_the_demo_teaches_inspects_and_reports(run, tmp_path):
    ran = run("demo", cwd=tmp_path)
    assert ran.status == 0
    assert re.search(r"scratches_000.jpg +fail +scratches", ran.out)
    assert re.search(r"pooling_000.jpg +fail +\w+ edge", ran.out)
    assert re.search(r"000.jpg +pass .* bar", ran.out)
    assert re.search(r"021.jpg +pass(.|\n)*029.jpg +fail", ran.out)
    assert re.search(r"summer_sound.tiff +pass.*\nwinter_loose.tiff +fail +b: ", ran.out)
    for job in ("steel", "paint", "gauge", "leak"):
        assert "data:image" in (tmp_path / "roundsman-demo" / job / "report.html").read_text()


def test_the_demo_keeps_out_of_a_folder_with_other_files(run, tmp_path):
    (tmp_path / "mine.txt").touch()
    assert run("demo", tmp_path).status == 2
    assert len(list(tmp_path.iterdir())) == 1
