import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from multimodal import images
from tests.support.pictures import claiming, disc, photo, saved

PLAIN = disc()
PLACE = "Pocket camera"
HEIC = Path(__file__).with_name("disc.heic").read_bytes()  # `photo(disc())`; we have no encoder


def annotated_png():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", PLACE)
    return saved(PLAIN, pnginfo=notes)


def profile(space):
    return ImageCms.ImageCmsProfile(ImageCms.createProfile(space)).tobytes()


FILES = {
    "a phone's JPEG": photo(PLAIN),
    "with a gain map": photo(PLAIN, "MPO", save_all=True, append_images=[disc("blue")]),
    "a motion photo": photo(PLAIN) + b"\0\0\0\x18ftypmp42" + PLACE.encode(),
    "with XMP and a comment": saved(PLAIN, "JPEG", xmp=PLACE.encode(), comment=PLACE),
    "progressive": photo(PLAIN, progressive=True),
    "CMYK": saved(PLAIN.convert("CMYK"), "JPEG"),
    "with a profile": saved(PLAIN, "JPEG", icc_profile=profile("sRGB")),
    "with the wrong profile": saved(PLAIN, "JPEG", icc_profile=profile("LAB")),
    "with a damaged profile": saved(PLAIN, "JPEG", icc_profile=PLACE.encode()),
    "with damaged EXIF": saved(PLAIN, "JPEG", exif=b"Exif\0\0" + PLACE.encode()),
    # The camera's name, under the tag of a resolution.
    "with a tag of the wrong type": photo(PLAIN).replace(b"\x01\x10\0\x02", b"\x01\x1a\0\x02", 1),
    "HEIC": HEIC,
    "AVIF": photo(PLAIN, "AVIF"),
    "WebP": photo(PLAIN, "WEBP"),
    "PNG": photo(PLAIN, "PNG"),
    "PNG with text": annotated_png(),
    "PNG with a palette": saved(PLAIN.quantize()),
    "a screenshot's idle alpha": saved(PLAIN.convert("RGBA")),
    "animated GIF": saved(PLAIN, "GIF", save_all=True, append_images=[disc("blue")]),
    "BMP": saved(PLAIN, "BMP"),
    "TIFF": saved(
        PLAIN.transpose(Image.Transpose.ROTATE_90), "TIFF", tiffinfo={274: 6, 272: PLACE}
    ),
}


def opened(data):
    return Image.open(io.BytesIO(data))


def distance(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("kind", FILES)
def test_it_comes_out_upright_with_nothing_but_its_pixels(kind):
    clean = images.clean(FILES[kind])

    image = opened(clean.data)
    assert (clean.width, clean.height) == image.size == PLAIN.size
    assert image.get_format_mimetype() == clean.media_type
    assert distance(image, PLAIN) < 3
    assert not image.getexif()
    assert PLACE.encode() not in clean.data


def test_the_photos_above_do_hold_a_place():
    for data in (photo(PLAIN), HEIC):
        assert opened(data).getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert images.is_heif(HEIC)
    assert not images.is_heif(b"\0\0\0\x18ftypM4A ")


def test_sixteen_bits_are_scaled_and_not_clipped():
    grey = PLAIN.convert("L")
    deep = saved(Image.fromarray(np.array(grey).astype(np.uint16) * 257))
    assert distance(opened(images.clean(deep).data), grey.convert("RGB")) == 0


def test_transparency_is_kept_for_people_and_is_white_for_a_model():
    clear = saved(Image.new("RGBA", (2000, 500)))
    assert opened(images.clean(clear).data).getpixel((0, 0))[3] == 0
    reduced = opened(images.reduce(clear, 1024))
    assert (reduced.size, reduced.getpixel((0, 0))) == ((1024, 256), (255, 255, 255))


def test_a_large_photo_is_kept_smaller(monkeypatch):
    monkeypatch.setattr(images, "KEPT_PIXELS", 160 * 120)
    assert opened(images.clean(photo(PLAIN)).data).size == (160, 120)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(claiming(9000, 8000), "9,000 × 8,000. .* 64 megapixels", id="large"),
        pytest.param(claiming(10**5, 10**5), "64 megapixels", id="huge"),
        pytest.param(photo(PLAIN)[:-2000], "cut short", id="cut JPEG"),
        pytest.param(saved(PLAIN)[:-500], "cut short", id="cut PNG"),
        pytest.param(HEIC[:-300], "damaged", id="cut HEIC"),
        pytest.param(b"<svg/>", "is not JPEG", id="SVG"),
        pytest.param(b"", "is not JPEG", id="empty"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(images.ImageError, match=cause):
        images.clean(data)
