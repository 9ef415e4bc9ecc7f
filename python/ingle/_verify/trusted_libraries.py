"""Knows the library whose code differs under export only by leaving out needless work.

transformers looks at a mask's values in eager, and drops the mask if it hides nothing. So each of
its models takes two paths, and computing both would take longer than compiling does.
"""

import contextlib
import sys
import types

from ingle._frontend.compat.patches.eager import claiming_to_export
from ingle._frontend.effects.watch import MACHINERY

_LIBRARY = "transformers."
# Its functions that ask whether they are traced, which anyone may call.
_QUESTIONS = "transformers.utils.import_utils"


def is_trusted(frame: types.FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(_LIBRARY))


def is_caller_trusted() -> bool:
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        name = frame.f_globals.get("__name__", "")
        if not (frame.f_code.co_filename.startswith(MACHINERY) or name == _QUESTIONS):
            return is_trusted(frame)
        frame = frame.f_back
    return False


def trusted_code_as_traced() -> contextlib.AbstractContextManager[None]:
    """Tells trusted code that it is being exported, so that only other code changes the path."""
    return claiming_to_export(is_caller_trusted)
