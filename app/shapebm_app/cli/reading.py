"""Only for cli/export.py; import from `options`."""

from shapebm_app.cli.options import Invert

__all__ = ["Invert"]
