"""The server's log: a JSON object a line, so that no text can pose as another line."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from facespace.errors import FacespaceError

logger = logging.getLogger("facespace")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    """Never pass a key, an image, a subject's name, or an error's text, which may hold one."""
    logger.log(level, event, extra={"fields": fields}, exc_info=level >= logging.ERROR)


@contextmanager
def logging_errors(task: str) -> Iterator[None]:
    """For work in the background, which has no caller to tell and will be tried again."""
    try:
        yield
    except FacespaceError as error:
        log("task postponed", logging.WARNING, task=task, reason=error.reason)
    except Exception:
        log("task crashed", logging.ERROR, task=task)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler])
    logger.setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)
