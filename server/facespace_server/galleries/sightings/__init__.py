"""The faces that a gallery has decided on, if it was asked to keep them.

`recorder` stores them, `history` lists and expires them, `groups` and `naming` turn unknown ones
into subjects, and `erasure` finds a person among them.
"""

from facespace_server.galleries.sightings.recorder import Recorder, Seen, new_scene

__all__ = ["Recorder", "Seen", "new_scene"]
