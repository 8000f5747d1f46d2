#!/bin/sh
# Adds ShapeBM to this user's application menu, and lets it open .shapebm files.
# Run it again after moving this folder. With --remove, it undoes that.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/shapebm.desktop
icon=$data/icons/hicolor/256x256/apps/shapebm.png
file_type=$data/mime/packages/shapebm.xml

case ${1:-} in
"")
    install -D -m 644 "$here/shapebm.png" "$icon"
    install -D -m 644 "$here/shapebm.xml" "$file_type"
    mkdir -p "$data/applications"
    # A desktop entry escapes a command twice: as a quoted argument, and then as a string.
    program=$(printf '%s' "$here/shapebm" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
    grep -v '^Exec=' "$here/shapebm.desktop" >"$entry"
    printf 'Exec="%s" %%f\n' "$program" >>"$entry"
    echo "ShapeBM is in the application menu, and opens .shapebm files."
    ;;
--remove)
    rm -f "$entry" "$icon" "$file_type"
    echo "ShapeBM is no longer in the application menu."
    ;;
*)
    echo "Usage: $0 [--remove]" >&2
    exit 2
    ;;
esac

if command -v update-mime-database >/dev/null && [ -d "$data/mime/packages" ]; then
    update-mime-database "$data/mime"
fi
if command -v update-desktop-database >/dev/null && [ -d "$data/applications" ]; then
    update-desktop-database "$data/applications"
fi
