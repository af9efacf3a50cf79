"""Decoding Snappy, with which early TensorFlow versions compressed the blocks of checkpoints."""

from graphlift.formats.checkpoint import varints

# The densest element is three bytes that copy 64.
MAX_EXPANSION = 22


def decompress(data: bytes) -> bytes:
    """Decode one raw Snappy block, or raise ValueError."""
    size, position = varints.decode(data, 0)
    output = bytearray()
    while position < len(data):
        kind, count = data[position] & 3, data[position] >> 2
        width = (max(count - 59, 0), 1, 2, 4)[kind]
        operand = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            length = (operand if width else count) + 1
            output += data[position : position + length]
            position += length
            continue
        length, distance = ((count & 7) + 4, count >> 3 << 8 | operand) if kind == 1 else (count + 1, operand)
        if not 0 < distance <= len(output):
            raise ValueError("a compressed block copies from outside itself")
        start = len(output) - distance
        # A copy may run into its own output, and then repeats.
        output += (output[start : start + length] * (length // distance + 1))[:length]
    if position != len(data) or len(output) != size:
        raise ValueError("a compressed block has the wrong length")
    return bytes(output)
