# PyInstaller's recipe for one provider. It makes a directory, so nothing is unpacked at run time.
import sys

from release import contents

tool, program = sys.argv[-2:]
analysis = Analysis(
    ["start.py"],
    hiddenimports=contents.modules(),
    datas=contents.data(tool),
    excludes=contents.left_out(tool),
)
files = [entry for entry in analysis.binaries + analysis.datas if contents.is_needed(entry[0])]
files += contents.licences(source for _, source, _ in [*analysis.pure, *analysis.scripts, *files])
executable = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name=program)
# Terraform hashes the whole directory for each command, so debugging symbols would slow every one.
COLLECT(executable, files, name=tool, strip=True)
