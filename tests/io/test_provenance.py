import pytest
from PIL import Image

from morphlab import InputError
from morphlab.io.provenance import mark_synthetic, read_recorded_settings, save_png


def test_saved_png_records_settings(tmp_path):
    image = mark_synthetic(Image.new("RGB", (8, 8)), "face morph", {"settings": {"blend": 0.3}, "model": "compact"})
    save_png(image, tmp_path / "morph.png")
    assert read_recorded_settings(tmp_path / "morph.png") == ({"blend": 0.3}, "compact")
    with pytest.raises(InputError, match=r"must be a \.png file"):
        save_png(image, tmp_path / "morph.jpg")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("", "records no settings"),
        ('{"format": "image-record", "version": 1, "kind": "figure"}', "records no settings"),
        ('{"format": "image-record", "version": 2, "settings": {}}', "newer morphlab"),
        ('{"format": "image-record", "version": 1, "settings": 3}', "settings must be"),
        pytest.param("[" * 10**6, "nested", id="deep nesting"),
    ],
)
def test_invalid_record_raises_input_error(record, message):
    image = Image.new("RGB", (8, 8))
    image.info["morphlab"] = record
    with pytest.raises(InputError, match=message):
        read_recorded_settings(image)
