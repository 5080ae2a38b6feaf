import os
import sys

import pytest

from morphlab import InputError
from morphlab.datasets.subjects import scan_directory


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return directory


def list_photos(directory):
    """Return each subject's photo and probes as relative paths."""
    return {
        subject.name: [path.relative_to(directory).as_posix() for path in (subject.photo, *subject.probes)]
        for subject in scan_directory(directory).subjects
    }


def test_each_photo_and_subdirectory_is_a_subject(tmp_path):
    create_files(tmp_path, "IMG_1.JPG", "IMG_2.heic", "Zoë/b.png", "Zoë/a.png")
    create_files(tmp_path, ".DS_Store", "Thumbs.db", "._IMG_1.JPG", "empty/x.txt")
    assert list_photos(tmp_path) == {"IMG_1": ["IMG_1.JPG"], "IMG_2": ["IMG_2.heic"], "Zoë": ["Zoë/a.png", "Zoë/b.png"]}
    assert scan_directory(tmp_path).skipped == []


def test_london_layout(tmp_path):
    create_files(tmp_path, "neutral_front/001_03.jpg", "neutral_front/002_03.jpg", "smiling_front/002_08.jpg")
    assert list_photos(tmp_path) == {
        "001": ["neutral_front/001_03.jpg"],
        "002": ["neutral_front/002_03.jpg", "smiling_front/002_08.jpg"],
    }


@pytest.mark.parametrize(
    ("reference", "probe"),
    [
        ("reference/{}.jpg", "probe/{}.jpg"),
        ("Neutral/{}_03.JPG", "SMILING/{}_08.jp2"),
        ("Enrollment Images/{}_ref.pgm", "live/{}_2.HIF"),
        ("gallery/{}/z.ppm", "probes/{}/a.ppm"),
        ("session 1/{}.png", "session 2/{}.png"),
        ("export/export/references/{}.jpg", "export/export/probes/{}-probe.jpg"),
        ("{}/reference/a.jpg", "{}/probe/a.jpg"),
        ("class/{}/1.jpg", "class/{}/2.jpg"),
        ("{0}/{0}/1.jpg", "{0}/{0}/2.jpg"),
    ],
)
def test_layout_gives_each_subject_its_reference_and_probe(tmp_path, reference, probe):
    expected = {name: [reference.format(name), probe.format(name)] for name in ("001", "002", "Ann Lee")}
    create_files(tmp_path, "__MACOSX/001.jpg", *(path for paths in expected.values() for path in paths))
    assert list_photos(tmp_path) == expected
    assert scan_directory(tmp_path).skipped == []


def test_probe_is_matched_by_leading_identifier_but_not_by_first_name(tmp_path):
    create_files(tmp_path, "fa/00001_930831_fa.ppm", "fa/Ann.ppm", "fb/00001_940128_fb.ppm", "fb/Ann Lee.ppm")
    assert list_photos(tmp_path) == {
        "00001_930831": ["fa/00001_930831_fa.ppm", "fb/00001_940128_fb.ppm"],
        "Ann": ["fa/Ann.ppm"],
    }
    assert [file.path for file in scan_directory(tmp_path).skipped] == ["fb/Ann Lee.ppm"]


def test_only_subdirectory_is_a_subject_unless_it_repeats_the_parent_name(tmp_path):
    assert list(list_photos(create_files(tmp_path / "single", "Ada/1.jpg", "Ada/2.jpg"))) == ["Ada"]
    assert list(list_photos(create_files(tmp_path / "class (1)", "class/Ada.jpg", "class/Ben.jpg"))) == ["Ada", "Ben"]


def test_unused_images_are_listed_with_reasons(tmp_path):
    create_files(
        tmp_path, "Ada.jpg", "ada.png", "Ben/1.jpg", "Ben/2.CR2", "Ben/old/3.jpg", "men/Cy/1.jpg", "men/Di/1.jpg"
    )
    (tmp_path / "Ben/4.jpg").symlink_to("missing.jpg")
    (tmp_path / "Ben/cycle").symlink_to(tmp_path)
    expected = {"ada.png": "same name", "Ben/2.CR2": "not supported", "Ben/4.jpg": "broken link"}
    expected |= dict.fromkeys(["Ben/old/3.jpg", "men/Cy/1.jpg", "men/Di/1.jpg"], "nested too deeply")
    reasons = {file.path: file.reason for file in scan_directory(tmp_path).skipped}
    assert list_photos(tmp_path) == {"Ada": ["Ada.jpg"], "Ben": ["Ben/1.jpg"]}
    assert reasons.keys() == expected.keys()
    assert all(cause in reasons[path] for path, cause in expected.items())


def test_directory_without_usable_photos_reports_cause(tmp_path):
    with pytest.raises(InputError, match=r"Ada/1\.nef: Its format is not supported"):
        scan_directory(create_files(tmp_path, "Ada/1.nef"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows file names that are not Unicode")
def test_non_utf8_names_are_escaped(tmp_path):
    name = os.fsdecode(b"Zo\xeb")
    scan = scan_directory(create_files(tmp_path, f"{name}/1.jpg", f"{name}/2.nef", "Ben/1.jpg"))
    assert (scan.subjects[1].name, scan.skipped[0].path) == (r"Zo\xeb", r"Zo\xeb/2.nef")
    assert scan.subjects[1].photo.is_file()
