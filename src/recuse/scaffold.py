"""Makes a new workspace from the root files that ship in the wheel."""

import shutil
import subprocess
from pathlib import Path

from recuse.data.catalog import Catalog
from recuse.errors import BadInput
from recuse.profiles import DEFAULT, write_params
from recuse.workspace import Workspace, template


def create_workspace(folder: Path) -> Workspace:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder. Choose a new one.")
    shutil.copytree(template(), folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", "tuning"))
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    workspace = Workspace.at(folder)
    write_params(workspace.root, DEFAULT, {})
    Catalog(workspace).sync()
    return workspace
