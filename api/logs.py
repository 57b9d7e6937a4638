"""One JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

_logger = logging.getLogger("swot")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {"logger": record.name}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.raiseExceptions = False  # a full disk must not stop the service
    _logger.setLevel(level.upper())
    engine_logger = logging.getLogger("dbos")
    engine_logger.handlers, engine_logger.propagate = [handler], False


def log(event: str, level: int = logging.INFO, exc_info: bool = False, **fields: Any) -> None:
    _logger.log(level, event, exc_info=exc_info, extra={"fields": fields})
