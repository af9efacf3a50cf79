"""Image files."""

import io

import numpy as np
import pytest
from PIL import Image

import graphlift.v1 as tf
from tests.checking import assert_same, ints, run

NOISE = ints(256, 9, 11, 4, dtype=np.uint8)
SMOOTH = (np.add.outer(np.arange(17), np.arange(25))[..., None] * [1, 2, 3] + 40).astype(np.uint8)


def saved(pixels, kind, **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "pixels", [NOISE[..., :n] * unit for n in (1, 2, 3, 4) for unit in (np.uint8(1), np.uint16(251))]
)
def test_png_round_trips(pixels):
    assert_same(run(tf.image.decode_png(tf.image.encode_png(pixels), dtype=pixels.dtype)), pixels)


def test_png_channels_are_added_and_dropped():
    gray, color = saved(NOISE[..., 0], "PNG"), saved(np.uint8([[[255, 0, 0, 7], [9, 9, 9, 8]]]), "PNG")
    assert_same(run(tf.image.decode_png(gray, 4)), np.insert(NOISE[..., [0, 0, 0]], 3, 255, 2))
    assert run(tf.image.decode_png(color, 1)).tolist() == [[[76], [9]]]
    assert_same(run(tf.image.decode_image(gray, dtype=tf.uint16)), NOISE[..., :1] * np.uint16(257))


def test_deep_colour_turns_gray_before_it_loses_its_low_bytes():
    file = tf.image.encode_png(np.uint16([[[0x01FF, 0x00FF, 0x00FF]]]))
    assert [run(tf.image.decode_png(file, 1, dtype)).item() for dtype in (tf.uint16, tf.uint8)] == [332, 1]


def test_jpeg_is_decoded_shrunk_and_cropped():
    file = run(tf.image.encode_jpeg(SMOOTH, density_unit="cm", x_density=7))
    whole = run(tf.image.decode_jpeg(file))
    assert np.abs(whole.astype(int) - SMOOTH).max() <= 4
    assert_same(run(tf.image.decode_and_crop_jpeg(file, [1, 2, 3, 4])), whole[1:4, 2:6])
    assert_same(run(tf.image.adjust_jpeg_quality(SMOOTH, 95)), whole)
    assert run(tf.image.decode_jpeg(file, 1, ratio=4)).shape == (5, 7, 1)
    assert run(tf.image.extract_jpeg_shape(file)).tolist() == [17, 25, 3]
    assert run([tf.image.is_jpeg(file), tf.image.is_jpeg(b"")]) == [True, False]
    assert Image.open(io.BytesIO(file)).info["jfif_density"] == (7, 300)


def test_the_dct_method_is_honoured_without_subsampling():
    file = saved(NOISE[..., :3], "JPEG", subsampling=0)
    fast, accurate = run([tf.image.decode_jpeg(file, dct_method=m) for m in ("", "INTEGER_ACCURATE")])
    assert_same(accurate, np.asarray(Image.open(io.BytesIO(file))))
    assert 0 < np.abs(fast.astype(int) - accurate).max() < 10


def test_gif_frames_are_a_batch():
    frames = np.stack([NOISE[..., :3], NOISE[..., 1:]])
    file = saved(frames[0], "GIF", save_all=True, append_images=[Image.fromarray(frames[1])])
    assert_same(run(tf.image.decode_gif(file)), frames)
    assert_same(run(tf.image.decode_image(file, expand_animations=False)), frames[0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Got 2 frames"):
        run(tf.image.decode_png(file))


@pytest.mark.parametrize("pixels", [NOISE, NOISE[..., :3]])
def test_bmp_rows_and_channels_are_put_in_order(pixels):
    file = saved(pixels, "BMP")
    assert_same(run(tf.image.decode_bmp(file)), pixels)
    assert_same(run(tf.image.decode_image(file, dtype=tf.float32)), pixels / 255)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP"])
def test_truncated_files_are_invalid_arguments(kind):
    file, slot = saved(NOISE[..., :3], kind), tf.placeholder(tf.string)
    image = tf.image.decode_image(slot)
    with tf.Session() as session:
        for length in range(0, len(file) - 30, 7):
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(image, {slot: file[:length]})


def test_huge_sizes_are_refused_before_decoding():
    file = bytearray(saved(SMOOTH, "JPEG"))
    sizes = file.index(b"\xff\xc0") + 5
    file[sizes : sizes + 4] = b"\xf0\x00\xf0\x00"
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        run(tf.image.decode_jpeg(bytes(file)))


def test_what_cannot_be_honoured_is_refused():
    file = saved(SMOOTH, "JPEG")
    for tensor in [
        tf.image.decode_jpeg(file[:-9], try_recover_truncated=True, acceptable_fraction=0.1),
        tf.image.decode_jpeg(file, fancy_upscaling=False, dct_method="INTEGER_ACCURATE"),
    ]:
        with pytest.raises(tf.errors.UnimplementedError):
            run(tensor)
