#!/bin/sh
# Lists ToothStudio, with its icon, in this user's application menu. Run it again after moving the folder.
set -eu
here=$(dirname "$(readlink -f "$0")")
menu=${XDG_DATA_HOME:-$HOME/.local/share}/applications
mkdir -p "$menu"
cat >"$menu/toothstudio.desktop" <<ENTRY
[Desktop Entry]
Type=Application
Name=ToothStudio
Comment=Teeth from CBCT scans, and palates from phone videos
Exec="$here/toothstudio" %f
Icon=$here/toothstudio.png
Categories=Science;MedicalSoftware;
StartupWMClass=ToothStudio
ENTRY
echo "ToothStudio is in the application menu."
