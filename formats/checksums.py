"""The masked CRC-32C that guards records, table blocks and tensors."""

import google_crc32c

crc32c = google_crc32c.value
extend_crc32c = google_crc32c.extend


def mask(crc: int) -> int:
    """Return a checksum in its stored form, rotated and offset so that checksums can be checksummed."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
