"""PyInstaller's recipe for the standalone program. `make standalone` runs it."""

import shutil
import site
import sys
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.datastruct import Tree
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF

HERE = Path(CONF["specpath"])
sys.path.insert(0, str(HERE))

import contents  # noqa: E402
import licences  # noqa: E402

import shapebm  # noqa: E402
from shapebm_resources import ICON  # noqa: E402

# PyInstaller bundles a library twice unless it lies in a site-packages folder. The Makefile keeps
# torch elsewhere, so its folder is declared as the user's site-packages.
site.USER_SITE = str(Path(find_spec("torch").origin).parents[1])

analysis = Analysis(
    [str(HERE / "entry.py")],
    hiddenimports=contents.hidden_imports(),
    excludes=contents.excluded_modules(),
    datas=contents.data_files(),
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
    # Numba names its cache after the source file's path. For a module in PyInstaller's archive
    # that path is relative, so the cache would depend on the working folder.
    module_collection_mode={"shapebm.sampling.backends.cpu.kernel": "py"},
)
binaries, data = contents.without_unneeded(analysis.binaries, analysis.datas)
modules = PYZ(analysis.pure)

licence_folder = Path(CONF["workpath"], "licences")
shutil.rmtree(licence_folder, ignore_errors=True)
bundled = [*analysis.pure, *binaries, *data]
sources = [Path(source) for _, source, kind in bundled if kind != "SYMLINK"]
licences.write_licences(sources, licence_folder)


def executable(name, has_console):
    return EXE(
        modules,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=has_console,
        icon=None if sys.platform == "linux" else str(ICON),
    )


executables = [executable("shapebm", has_console=True)]
if sys.platform == "win32":
    executables.append(executable("ShapeBM Editor", has_console=False))
folder = COLLECT(*executables, binaries, data, name="ShapeBM")

if sys.platform == "darwin":
    document_type = "org.shapebm.document"
    BUNDLE(
        folder,
        Tree(str(licence_folder), prefix="licences"),
        name="ShapeBM.app",
        icon=str(ICON),
        bundle_identifier="org.shapebm.editor",
        version=shapebm.__version__,
        info_plist={
            # PyInstaller would give a console program no Dock icon and no windows.
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "ShapeBM document",
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": [document_type],
                }
            ],
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": document_type,
                    "UTTypeDescription": "ShapeBM document",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {"public.filename-extension": ["shapebm"]},
                }
            ],
        },
    )
else:
    platform = "windows" if sys.platform == "win32" else "linux"
    shutil.copytree(HERE / platform, folder.name, dirs_exist_ok=True)
    shutil.copy(ICON, Path(folder.name, "shapebm.png"))
    shutil.copytree(licence_folder, Path(folder.name, "licences"))
