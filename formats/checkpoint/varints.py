"""Unsigned integers in seven-bit groups, lowest first."""


def encode(number: int) -> bytes:
    """Return the shortest encoding of `number`."""
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def decode(data: bytes, position: int) -> tuple[int, int]:
    """Return the 64-bit number at `position` and the position after it."""
    number = 0
    for count, group in enumerate(data[position : position + 10]):
        number |= (group & 0x7F) << 7 * count
        if group < 0x80 and number < 2**64:
            return number, position + count + 1
    raise ValueError("a number is cut off or too long")
