"""Install packages in a virtual environment that also sees this Python's own.

The arguments are the new environment's folder, and then pip install's.
"""

import importlib.util
import os
import sys
import venv
from pathlib import Path

home = Path(sys.argv[1])
inherited = [p for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
venv.create(home, symlinks=True, with_pip=importlib.util.find_spec("pip") is None)
own = next(home.glob("lib/*/site-packages"))
(own / "inherited.pth").write_text(
    "".join(f"import site; site.addsitedir({folder!a})\n" for folder in inherited)
)
(home / "packages").symlink_to(own)

pip = home / "bin" / "pip"
if not pip.exists():
    # Or else the command's pip would change the environment underneath.
    pip.write_text('#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n')
    pip.chmod(0o755)
python = str(home / "bin" / "python")
os.execv(python, [python, "-m", "pip", "install", *sys.argv[2:]])
