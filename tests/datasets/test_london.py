import io

import pytest
from PIL import Image

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.datasets.groups import read_subject_groups
from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.london import LONDON
from morphlab.datasets.subjects import find_subjects
from morphlab.errors import DownloadError, InputError
from morphlab.tasks import run_to_completion

from fakes import LONDON_URL
from helpers import EXAMPLES_DIRECTORY, SHARED_DIRECTORY, requires_shared_data


def test_download_survives_rate_limiting_and_installs_the_gender_table(download_server):
    photo = io.BytesIO()
    Image.new("RGB", (256, 256)).save(photo, "JPEG")
    files = download_server.files
    files |= {f"{LONDON_URL}inst/{file.name}": photo.getvalue() for file in LONDON.files[:-1]}
    files[f"{LONDON_URL}inst/neutral_front/100_03.jpg"] = [lambda handler: handler.send_head(429), photo.getvalue()]
    files[f"{LONDON_URL}data-raw/london_info.csv"] = b"face_id,face_gender\n001,female\n004,male\n"

    run_to_completion(fetch_artifact(LONDON))
    index = SubjectIndex(LONDON.path)
    assert sum(subject.probe is not None for subject in index.subjects) == 102
    assert read_subject_groups(LONDON.path / "people.csv", "gender", index) == {"001": "female", "004": "male"}


def test_incomplete_set_is_not_installed(download_server):
    download_server.files[f"{LONDON_URL}inst/neutral_front/001_03.jpg"] = b"first"
    with pytest.raises(DownloadError, match=r"001_08\.jpg"):
        run_to_completion(fetch_artifact(LONDON))
    with pytest.raises(InputError, match=r"neutral_front/001_03\.jpg is missing"):
        run_to_completion(fetch_artifact(LONDON, EXAMPLES_DIRECTORY))
    assert not LONDON.is_installed


@pytest.mark.slow
@requires_shared_data
def test_file_list_names_exactly_the_published_subjects(data_directory):
    source = SHARED_DIRECTORY / "data/london"
    run_to_completion(fetch_artifact(LONDON, source))
    installed, expected = (
        [(subject.name, subject.probe.name) for subject in find_subjects(directory)]
        for directory in (LONDON.path, source)
    )
    assert installed == expected
    assert (LONDON.path / "people.csv").read_bytes() == (source / "people.csv").read_bytes()
