"""How much one input may unpack to. The limits are far above real use, and only stop bombs."""

MAX_UNPACKED_BYTES = 32 << 30
MAX_MEMBERS = 200_000
MAX_NESTING = 10
MAX_IMAGE_BYTES = 1 << 30


class UnpackLimitError(Exception):
    """Unlike damage, this ends the whole scan, wherever in an archive it is met."""


class Allowance:
    def __init__(self) -> None:
        self._unpacked_bytes = 0
        self._members = 0

    def check_bytes(self, size_bytes: int) -> None:
        """For a size that is declared, to refuse before any work is done."""
        if self._unpacked_bytes + size_bytes > MAX_UNPACKED_BYTES:
            raise UnpackLimitError(
                f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB"
            )

    def spend_bytes(self, size_bytes: int) -> None:
        self.check_bytes(size_bytes)
        self._unpacked_bytes += size_bytes

    def spend_members(self, count: int) -> None:
        self._members += count
        if self._members > MAX_MEMBERS:
            raise UnpackLimitError(f"it has more than the limit of {MAX_MEMBERS:,} members")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise UnpackLimitError(f"its archives are nested more than the limit of {MAX_NESTING} deep")
