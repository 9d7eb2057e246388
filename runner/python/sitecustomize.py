"""Lets Trainyard ask this process where it is, and then steps aside."""

import os
import sys

_folder = os.path.dirname(__file__)
try:
    import faulthandler
    import signal

    # Only the thread that gets the signal: reading others while they run can crash.
    _stacks = os.open(os.path.join(_folder, "stacks"), os.O_WRONLY | os.O_APPEND)
    faulthandler.register(signal.SIGURG, _stacks, all_threads=False)
except (AttributeError, ImportError, OSError):  # The job may have a signal.py.
    pass

# The environment may have a sitecustomize of its own.
sys.path[:] = [_entry for _entry in sys.path if _entry != _folder]
_self = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    sys.modules[__name__] = _self
    if getattr(_error, "name", __name__) != __name__:
        raise
