"""JPEG and PNG bytes to upright pictures, in TensorFlow alone, as `wsgg.data.photo_files` does."""

import tensorflow as tf

from wsgg.utils import limits

OK, UNKNOWN, DAMAGED = "ok", "isn't JPEG or PNG", "is damaged"
TOO_LARGE = f"has over {limits.PIXELS // 10**6} megapixels"
_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
_ORIENTATION, _ENTRY, _EXIF_BYTES = 0x0112, 12, 2**16  # EXIF's tag; a tag's size; the most read


def square(data: tf.Tensor, side: int, least_side: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """A file's status, its picture squashed to [side, side, 3], and its upright height and width.

    A JPEG is decoded at a half, a quarter or an eighth if that leaves `least_side`.
    """

    def failed(status: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return tf.constant(status), tf.zeros([side, side, 3], tf.uint8), tf.zeros([2], tf.int32)

    def read(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        is_png = _starts(data, _PNG)
        size = tf.cond(is_png, lambda: _png_size(data), lambda: _jpeg_size(data))

        def decoded() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            pixels = tf.cond(
                is_png, lambda: _png(data, side), lambda: _jpeg(data, size, side, least_side)
            )
            turn = _orientation(data, tf.where(is_png, b"eXIf", b"Exif\0\0"))
            pixels = tf.saturate_cast(tf.round(_upright(pixels, turn)), tf.uint8)
            return tf.constant(OK), pixels, tf.cast(tf.where(turn >= 5, size[::-1], size), tf.int32)

        is_small = tf.reduce_prod(tf.cast(size, tf.float64)) <= limits.PIXELS
        status, pixels, upright = tf.cond(is_small, decoded, lambda: failed(TOO_LARGE))
        return status, tf.ensure_shape(pixels, [side, side, 3]), tf.ensure_shape(upright, [2])

    def attempt() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # A graph has no try and except, but a data set can drop an element that fails.
        tried = tf.data.Dataset.from_tensors(data).map(read).ignore_errors()
        return tried.reduce(failed(DAMAGED), lambda _, result: result)

    return tf.cond(_starts(data, _JPEG) | _starts(data, _PNG), attempt, lambda: failed(UNKNOWN))


def _starts(data: tf.Tensor, start: bytes) -> tf.Tensor:
    return tf.strings.substr(data, 0, len(start)) == start


def _png_size(data: tf.Tensor) -> tf.Tensor:
    header = tf.io.decode_raw(tf.strings.substr(data, 16, 8), tf.int32, little_endian=False)
    return tf.cast(header[::-1], tf.int64) % 2**32


def _jpeg_size(data: tf.Tensor) -> tf.Tensor:
    return tf.io.extract_jpeg_shape(data, tf.int64)[:2]


def _png(data: tf.Tensor, side: int) -> tf.Tensor:
    """Transparency becomes white. That is done after reducing, which takes less memory."""
    pixels = _resized(tf.io.decode_png(data, channels=4), side)
    opacity = tf.clip_by_value(pixels[..., 3:] / 255, 0.0, 1.0)
    return opacity * pixels[..., :3] + (1 - opacity) * 255


def _jpeg(data: tf.Tensor, size: tf.Tensor, side: int, least_side: int) -> tf.Tensor:
    ratios = 1, 2, 4, 8
    fitting = tf.reduce_max(size) >= [least_side * ratio for ratio in ratios[1:]]
    ways = [
        lambda ratio=ratio: tf.io.decode_jpeg(data, 3, ratio, dct_method="INTEGER_ACCURATE")
        for ratio in ratios
    ]
    return _resized(tf.switch_case(tf.reduce_sum(tf.cast(fitting, tf.int32)), ways), side)


def _resized(pixels: tf.Tensor, side: int) -> tf.Tensor:
    return tf.image.resize(pixels, [side, side], "bicubic", antialias=True)


def _orientation(data: tf.Tensor, mark: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, by the EXIF block that follows the first `mark`. Damaged tags count for 1."""
    block = tf.strings.substr(tf.strings.split(data, mark, maxsplit=1)[-1], 0, _EXIF_BYTES)
    values = tf.cast(tf.io.decode_raw(block, tf.uint8, fixed_length=_EXIF_BYTES), tf.int64)
    is_little, is_big = _starts(block, b"II*\0"), _starts(block, b"MM\0*")

    def number(at: tf.Tensor | int, length: int) -> tf.Tensor:
        places = tf.range(length, dtype=tf.int64)
        own = tf.gather(
            values, tf.minimum(tf.cast(at, tf.int64)[..., None] + places, _EXIF_BYTES - 1)
        )
        return tf.reduce_sum(own * 256 ** tf.where(is_little, places, places[::-1]), -1)

    table = number(4, 4)
    entries = table + 2 + _ENTRY * tf.range(number(table, 2))
    turns = number(entries + 8, 2)
    is_one = (is_little | is_big) & (number(entries, 2) == _ORIENTATION) & (turns <= 8)
    return tf.reduce_max(tf.concat([turns[is_one], [1]], 0))


def _upright(pixels: tf.Tensor, turn: tf.Tensor) -> tf.Tensor:
    def where(turns: list[int], changed: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reduce_any(turn == turns), changed, pixels)

    pixels = where([3, 4, 6, 7], pixels[::-1])
    pixels = where([2, 3, 7, 8], pixels[:, ::-1])
    return where([5, 6, 7, 8], tf.transpose(pixels, [1, 0, 2]))
