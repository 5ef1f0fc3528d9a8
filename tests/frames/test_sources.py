from roundsman.frames import find_files


def test_a_folder_lists_pictures_in_name_order_and_passes_over_the_rest(tmp_path):
    wanted = ["f2.jpg", "F10.JPG", "phone.HEIC", "sub/钢板.png"]
    for name in [
        *wanted,
        ".DS_Store",
        "._f2.jpg",
        "Thumbs.db",
        "desktop.ini",
        "notes.txt",
        "__MACOSX/a.jpg",
        ".git/a.png",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_files(tmp_path) == [tmp_path / name for name in wanted]
