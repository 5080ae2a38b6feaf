from dataclasses import dataclass

import pytest
from pydantic import FiniteFloat

from morphlab import InputError
from morphlab.io.documents import DocumentFormat

FORMAT = DocumentFormat("calibration", 1)
HEADER = '{"format": "calibration", "version": 1'


@dataclass
class Thresholds:
    matchers: dict[str, FiniteFloat]


def test_document_round_trip(tmp_path):
    FORMAT.write(tmp_path / "c.json", Thresholds({"dlib": 0.5}))
    assert FORMAT.read(tmp_path / "c.json", Thresholds) == Thresholds({"dlib": 0.5})


INVALID_DOCUMENTS = {
    "empty": ("", "not valid JSON"),
    "not UTF-8": ('{"\xe9": 1}', "not valid JSON"),
    "list": ("[]", "not a morphlab calibration file"),
    "other format": ('{"format": "study", "version": 1}', "not a morphlab calibration file"),
    "text version": ('{"format": "calibration", "version": "1"}', "version must be an integer"),
    "newer version": ('{"format": "calibration", "version": 2}', "newer morphlab"),
    "missing key": (HEADER + "}", "matchers is missing"),
    "NaN": (HEADER + ', "matchers": {"dlib": NaN}}', r"matchers\.dlib must be a finite number; got nan"),
    "text": (HEADER + ', "matchers": {"dlib": "high"}}', r"matchers\.dlib must be a valid number.*'high'"),
    "depth 500": (HEADER + ', "extra": ' + "[" * 500 + "]" * 500 + "}", "nested"),
    "depth 1000000": ("[" * 10**6 + "]" * 10**6, "nested"),
}


@pytest.mark.parametrize("case", INVALID_DOCUMENTS)
def test_error_is_one_line_that_names_file_and_cause(tmp_path, case):
    text, cause = INVALID_DOCUMENTS[case]
    (tmp_path / "c.json").write_text(text, "latin-1")
    with pytest.raises(InputError, match=rf"\Ac\.json .*{cause}.*\Z"):
        FORMAT.read(tmp_path / "c.json", Thresholds)
