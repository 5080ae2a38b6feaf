"""Every supported encoding of a photo gives the same aligned face, and an invalid file gives a one-line error."""

import io
import re
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from morphlab import InputError
from morphlab.faces.face import align_face
from morphlab.io.photos import hash_photo, read_photo

from helpers import PHOTO_A, PHOTO_B, compute_psnr, load_image

IMAGE = load_image(PHOTO_A)


def align_pixels(source):
    return align_face(read_photo(source)).pixels


@pytest.fixture(scope="module")
def expected():
    return align_pixels(PHOTO_A)


def save_image(image, path, **options):
    image.save(path, **options)
    return path


def encode_image(format_name, image=IMAGE, **options):
    buffer = io.BytesIO()
    image.save(buffer, format_name, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("orientation", "transpose"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (4, "FLIP_TOP_BOTTOM"), (5, "TRANSPOSE"), (6, "ROTATE_90"),
     (7, "TRANSVERSE"), (8, "ROTATE_270")],
)  # fmt: skip
def test_exif_orientation_is_applied(expected, tmp_path, orientation, transpose):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save_image(IMAGE.transpose(Image.Transpose[transpose]), tmp_path / "a.jpg", exif=exif, quality=95)
    assert compute_psnr(align_pixels(path), expected) > 33
    with Image.open(path) as image:
        inverse = {"ROTATE_90": "ROTATE_270", "ROTATE_270": "ROTATE_90"}.get(transpose, transpose)
        upright = np.asarray(image.transpose(Image.Transpose[inverse]))
        assert np.array_equal(read_photo(path).pixels, upright)
        assert np.array_equal(read_photo(image).pixels, upright)


@pytest.mark.parametrize(
    ("name", "mode", "options", "min_psnr"),
    [
        ("a.JPG", "RGB", {"progressive": True, "quality": 95}, 35),
        (
            "a.jpg",
            "RGB",
            {"format": "MPO", "save_all": True, "append_images": [load_image(PHOTO_B)], "quality": 95},
            35,
        ),
        ("a.jpg", "RGB", {"format": "PNG"}, 99),
        ("a.heic", "RGB", {"quality": 90}, 33),
        ("a.avif", "RGB", {"quality": 90}, 33),
        ("a.webp", "RGB", {"quality": 90}, 33),
        ("a.tiff", "RGB", {}, 99),
        ("a.bmp", "RGB", {}, 99),
        ("a.gif", "RGB", {"save_all": True, "append_images": [load_image(PHOTO_B)]}, 30),
        ("a.png", "P", {}, 25),
        ("a.jpg", "CMYK", {"quality": 95}, 35),
        ("a.png", "RGBA", {}, 99),
        ("Zoë & <b>me.png", "RGB", {}, 99),
    ],
)
def test_format_gives_same_face(expected, tmp_path, name, mode, options, min_psnr):
    path = save_image(IMAGE.convert(mode), tmp_path / name, **options)
    assert compute_psnr(align_pixels(path), expected) > min_psnr


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_16_bit_grayscale_equals_8_bit(tmp_path, name):
    gray = IMAGE.convert("L")
    path = save_image(Image.fromarray(np.asarray(gray).astype(np.uint16) * 257), tmp_path / name)
    assert np.array_equal(read_photo(path).render(gray.size), gray.convert("RGB"))


def test_grayscale_gives_same_face(expected):
    expected_gray = Image.fromarray(expected.astype(np.uint8)).convert("L").convert("RGB")
    assert compute_psnr(align_pixels(IMAGE.convert("L")), expected_gray) > 33


def create_display_p3_profile():
    """Replace the primaries of the sRGB profile, which has the same transfer curve as Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def test_embedded_profile_is_converted_to_srgb(expected, tmp_path):
    profile = create_display_p3_profile()
    wide_gamut = ImageCms.profileToProfile(IMAGE, ImageCms.createProfile("sRGB"), io.BytesIO(profile))

    def compute_color_error(path):
        return np.abs((align_pixels(path) - expected)[40:216, 60:196].mean((0, 1))).max()

    assert compute_color_error(save_image(wide_gamut, tmp_path / "p3.png", icc_profile=profile)) < 0.7
    assert compute_color_error(save_image(wide_gamut, tmp_path / "untagged.png", icc_profile=None)) > 3


def test_rgb_profile_on_grayscale_photo_is_ignored(tmp_path):
    gray = IMAGE.convert("L")
    path = save_image(gray, tmp_path / "a.png", icc_profile=create_display_p3_profile())
    assert np.array_equal(read_photo(path).render(gray.size), gray.convert("RGB"))


def test_colors_of_transparent_pixels_are_ignored(tmp_path):
    faces = []
    for seed in (0, 1):
        pixels = np.array(IMAGE.convert("RGBA"))
        pixels[:, :130, :3] = np.random.default_rng(seed).integers(0, 256, (len(pixels), 130, 3))
        pixels[:, :130, 3] = 0
        faces.append(align_pixels(save_image(Image.fromarray(pixels), tmp_path / f"{seed}.png")))
    assert np.array_equal(*faces)
    assert np.abs(faces[0][:, :15] - 235).max() < 2


@pytest.mark.slow
def test_48_megapixel_photo_gives_same_face(expected, tmp_path):
    large = ImageOps.pad(IMAGE, (8000, 6000), Image.Resampling.BICUBIC, color=(210, 210, 210))
    assert compute_psnr(align_pixels(save_image(large, tmp_path / "a.jpg", quality=90)), expected) > 31


def create_png_header(width, height):
    """Create a PNG without pixel data, for which only a check of the header can report the size."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"]
    body = b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + body


INVALID_FILES = {
    "empty": (lambda: b"", "empty"),
    "text": (lambda: b"not a photo", "not an image"),
    "40 MB": (lambda: PHOTO_A.read_bytes() + bytes(40 * 2**20), "40 MB"),
    "101 MP": (lambda: create_png_header(10100, 10000), "100 megapixels"),
    "900 MP": (lambda: create_png_header(30000, 30000), "100 megapixels"),
    **{
        f"truncated {name}": (lambda name=name: encode_image(name)[:3000], "truncated")
        for name in ("JPEG", "PNG", "WEBP", "HEIF", "BMP")
    },
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_error_names_invalid_file_and_cause(tmp_path, case):
    create_content, cause = INVALID_FILES[case]
    (tmp_path / "bad.jpg").write_bytes(create_content())
    with pytest.raises(InputError, match=rf"Photo A \(bad.jpg\).*{cause}"):
        read_photo(tmp_path / "bad.jpg", "Photo A")


def test_morph_names_missing_or_mistyped_photo(lab, tmp_path):
    with pytest.raises(InputError, match=r"Photo A \(gone.jpg\).*No such file"):
        lab.morph(tmp_path / "gone.jpg", PHOTO_B)
    with pytest.raises(InputError, match="Photo B must be a path or a PIL image"):
        lab.morph(PHOTO_A, None)


def test_hash_depends_on_content_and_not_on_path(tmp_path):
    digest = hash_photo(save_image(IMAGE, tmp_path / "a.bmp"))
    assert hash_photo(save_image(IMAGE, tmp_path / "b.bmp")) == digest
    assert hash_photo(save_image(load_image(PHOTO_B), tmp_path / "a.bmp")) != digest


def test_morph_rereads_modified_file(lab, tmp_path):
    first, second = (
        lab.morph(save_image(image, tmp_path / "a.bmp"), PHOTO_B, "average").face_a
        for image in (IMAGE, load_image(PHOTO_B))
    )
    assert compute_psnr(first, second) < 25


def test_outputs_contain_no_camera_metadata(lab, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "SecretCam"
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 26.0)
    photo_path = save_image(IMAGE, tmp_path / "SecretName.jpg", exif=exif, comment="SecretNote")
    result = lab.morph(photo_path, PHOTO_B, "landmark")
    for image in (result.image, result.face_a):
        path = save_image(image, tmp_path / "out.png")
        assert b"Secret" not in path.read_bytes()
        assert not load_image(path).getexif()


def render_pixels(source):
    photo = read_photo(source)
    return np.asarray(photo.render(photo.pixels.size))


def create_exif(*entries):
    """Create a little-endian EXIF block from (tag, type, count, four value bytes) entries."""
    return (
        b"Exif\0\0II*\0"
        + struct.pack("<IH", 8, len(entries))
        + b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
        + bytes(4)
    )


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("exif", "rotation"),
    [
        (create_exif((0x0112, 3, 1, b"\x06\0\0\0"), (0x011A, 2, 4, b"300\0")), 90),
        (create_exif((0x0112, 3, 1, b"\x03\0\0\0"), (0x8769, 4, 1, b"\xff\xff\xff\x7f")), 180),
        (create_exif((0x0112, 2, 3, b"up\0\0")), 0),
        (create_exif((0x0112, 3, 1, b"\x01\0\0\0"))[:-9], 0),
        (b"Exif\0\0not a TIFF header", 0),
    ],
    ids=["text resolution", "invalid offset", "text orientation", "truncated", "not EXIF"],
)
def test_only_orientation_is_read_from_invalid_exif(tmp_path, recwarn, format_name, exif, rotation):
    (tmp_path / "a").write_bytes(encode_image(format_name, IMAGE.rotate(rotation), exif=exif, quality=95))
    assert compute_psnr(render_pixels(tmp_path / "a"), IMAGE) > 35
    assert not recwarn


@pytest.mark.parametrize("method", ["add_text", "add_itxt"])
def test_oversized_png_text_chunk_is_ignored(tmp_path, method):
    png_info = PngImagePlugin.PngInfo()
    getattr(png_info, method)("XML:com.adobe.xmp", "x" * 5 * 2**20, zip=True)
    assert np.array_equal(render_pixels(save_image(IMAGE, tmp_path / "a.png", pnginfo=png_info)), IMAGE)


@pytest.mark.parametrize(("name", "mode"), [("a.jp2", "RGB"), ("a.j2k", "L"), ("a.ppm", "RGB"), ("a.pgm", "L")])
def test_lossless_format_gives_same_pixels(tmp_path, name, mode):
    image = IMAGE.convert(mode)
    assert np.array_equal(render_pixels(save_image(image, tmp_path / name)), image.convert("RGB"))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_jpeg_without_end_marker_is_read_only_if_complete(tmp_path, options):
    content, path = encode_image("JPEG", **options), tmp_path / "a.jpg"
    for length in (-1, -2):
        path.write_bytes(content[:length])
        assert np.array_equal(render_pixels(path), load_image(io.BytesIO(content)))
    for length in (-40, len(content) // 2, content.rfind(b"\xff\xd3") if "restart_marker_rows" in options else 2000):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            read_photo(path)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("bit_depth", [10, 12, 14, 16])
def test_bit_depth_in_16_bit_file_is_inferred(tmp_path, suffix, mode, bit_depth):
    image = IMAGE.convert(mode)
    samples = (np.asarray(image) * ((2**bit_depth - 1) / 255)).round().astype(np.uint16)
    cv2.imwrite(tmp_path / f"a{suffix}", np.atleast_3d(samples)[..., ::-1])
    assert np.array_equal(render_pixels(tmp_path / f"a{suffix}"), image.convert("RGB"))


@pytest.mark.parametrize("white_level", [1, 255, 65535])
def test_float_tiff_is_scaled(tmp_path, white_level):
    gray = IMAGE.convert("L")
    image = Image.fromarray(np.asarray(gray, np.float32) * (white_level / 255))
    assert np.array_equal(render_pixels(save_image(image, tmp_path / "a.tif")), gray.convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "scale", "offset", "cause"),
    [("L", 12, 0, "not a standard range"), ("L", 2, -1, "not a standard range"), ("RGB", 1, 0, "floating-point RGB")],
)
def test_unsupported_float_tiff_is_rejected_with_cause(tmp_path, mode, scale, offset, cause):
    cv2.imwrite(tmp_path / "a.tif", np.asarray(IMAGE.convert(mode), np.float32) / 255 * scale + offset)
    with pytest.raises(InputError, match=cause):
        read_photo(tmp_path / "a.tif")


def encode_bt2100(transfer):
    """Encode IMAGE with BT.2020 primaries and PQ (16) or HLG (18), with white at 203 cd/m², as 16-bit samples."""
    srgb = np.asarray(IMAGE) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    nits = 203 * linear @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    if transfer == 16:
        power = (nits / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000 + 1e-9)[..., None] ** (-1 / 6)
        logarithmic = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)
    return (signal * 65535).round().astype(np.uint16)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_heic_is_converted_to_srgb(tmp_path, transfer):
    heif_file = pillow_heif.from_bytes("RGB;16", IMAGE.size, encode_bt2100(transfer).tobytes())
    heif_file.save(
        tmp_path / "a.HIF", quality=90, color_primaries=9, transfer_characteristics=transfer, matrix_coefficients=9
    )
    assert compute_psnr(render_pixels(tmp_path / "a.HIF"), IMAGE) > 33


def test_hdr_avif_is_converted_to_srgb(tmp_path):
    image = Image.fromarray((encode_bt2100(16) / 257).round().astype(np.uint8))
    content = encode_image("AVIF", image, quality=95, subsampling="4:4:4", speed=10)
    (tmp_path / "a.avif").write_bytes(re.sub(rb"(?s)colrnclx....", b"colrnclx\0\x09\0\x10", content, count=1))
    assert compute_psnr(render_pixels(tmp_path / "a.avif"), IMAGE) > 30


def test_progressive_jpeg_truncated_between_scans_is_rejected(tmp_path):
    content = encode_image("JPEG", progressive=True)
    # A Huffman table precedes each of the later scans.
    (tmp_path / "a.jpg").write_bytes(content[: content.rfind(b"\xff\xc4")])
    with pytest.raises(InputError, match="truncated"):
        read_photo(tmp_path / "a.jpg")
