"""One line per record on stderr: JSON, or plain on a terminal. No value can break a line or drive a terminal.

Libraries are heard only from WARNING up, whatever our level, because their debug output holds bodies.
"""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

from hubsync.model.errors import UsageError

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_json = structlog.processors.JSONRenderer(default=str)
_console = structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, repr_native_str=True)


def get_logger(**context: object) -> FilteringBoundLogger:
    logger: FilteringBoundLogger = structlog.get_logger(**context)
    return logger


def setup() -> None:
    """Take the level from HUBSYNC_LOG_LEVEL, and bring libraries' warnings into our format."""
    name = os.environ.get("HUBSYNC_LOG_LEVEL", "").strip().lower() or "info"
    level = _LEVELS.get("warning" if name == "warn" else name)
    if level is None:
        raise UsageError(f"HUBSYNC_LOG_LEVEL is {name!r}: use one of {', '.join(_LEVELS)}")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(level))
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)
    logging.captureWarnings(True)


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write(record.getMessage(), logger=record.name, exc_info=record.exc_info)


def _render(logger: WrappedLogger, method: str, record: EventDict) -> str | bytes:
    if not sys.stderr.isatty():
        return _json(logger, method, record)
    if "exception" in record:
        record["traceback"] = record.pop("exception")  # Under this name it is a value like any other.
    line = _console(logger, method, record)
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


# Done on import because structlog's default writes to stdout, which belongs to a command's result.
structlog.configure(
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        _render,
    ],
    wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
)

log = get_logger()
