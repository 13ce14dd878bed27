"""The service's log: one JSON object a line."""

from typing import Any

from structlog import processors, stdlib

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {
            "()": stdlib.ProcessorFormatter,
            "foreign_pre_chain": [stdlib.add_log_level, stdlib.add_logger_name, processors.TimeStamper("iso")],
            "processors": [
                stdlib.ProcessorFormatter.remove_processors_meta,
                processors.format_exc_info,
                processors.JSONRenderer(),
            ],
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {"httpx": {"level": "WARNING"}},  # It would log the URL of each post to a webhook, which is a secret.
    "root": {"handlers": ["stderr"], "level": "INFO"},
}
