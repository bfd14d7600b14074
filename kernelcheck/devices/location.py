"""Where the shipped database is."""

from pathlib import Path


def database_folder() -> Path:
    package = Path(__file__).parent.parent
    # A wheel has the database inside the package, and a checkout has it alongside.
    inside = package / "device_db"
    return inside if inside.is_dir() else package.parent / "device_db"
