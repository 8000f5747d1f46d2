"""The check that every stored format makes before it reads anything else."""

from shapebm.errors import ShapeBMError


def check_format(header: object, name: str, newest: int) -> None:
    """Refuse JSON metadata that is not of format `name`, or is from a later release."""
    if not isinstance(header, dict) or header.get("format") != name:
        raise ShapeBMError(f"it is not a {name} file")
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise ShapeBMError("its format version is missing or damaged")
    if version > newest:
        raise ShapeBMError(
            f"it has format version {version} and this ShapeBM reads up to {newest}; "
            "upgrade ShapeBM to open it"
        )
