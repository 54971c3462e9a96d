"""Read a text file that a call names as its input."""

from tenfold.errors import TenfoldError
from tenfold.mounts.files.formats import TextFormat, format_in
from tenfold.mounts.files.walking import existing
from tenfold.tree import paths
from tenfold.tree.paths import TreePath
from tenfold.tree.workspace import ROOT, Workspace


def read_text(workspace: Workspace, path: TreePath, longest: int) -> str:
    if path[:1] != ROOT:
        raise TenfoldError(f"{paths.show(path)} is not under /workspace.")
    with workspace.open(path) as opened:
        existing(opened, path)
        with opened.read(path) as (file, place):
            if not isinstance(form := format_in(workspace, place, file), TextFormat):
                raise TenfoldError(f"{paths.show(path)} is not a text file.")
            if len(text := form.open(file).read(longest + 1)) > longest:
                raise TenfoldError(f"{paths.show(path)} has over {longest:,} characters, which is the limit.")
    return text
