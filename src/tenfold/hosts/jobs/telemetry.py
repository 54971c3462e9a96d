"""Logs as lines of JSON, and traces. Both hold names, ids and counts, and never what anyone wrote or read."""

import json
import logging
import os
import traceback
from datetime import UTC, datetime

from opentelemetry import trace

from tenfold.errors import ConfigError

log = logging.getLogger("tenfold")
tracer = trace.get_tracer("tenfold")


def event(name: str, level: int = logging.INFO, **fields: object) -> None:
    log.log(level, name, extra={"fields": fields})


class _Json(logging.Formatter):
    """A message's arguments and an exception's text could quote data, so this logs only where they came from."""

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        name = str(record.msg).replace("%s", "(see --plain-logs)") if record.name == "tenfold" else record.name
        line = {"at": at, "level": record.levelname.lower(), "event": name}
        if not hasattr(record, "fields"):
            line["from"] = f"{record.module}:{record.lineno}"
        causes = (each for each in (*(record.exc_info or ()), *(record.args or ())) if isinstance(each, BaseException))
        if error := next(causes, None):
            frames = traceback.extract_tb(error.__traceback__)
            line |= {"error": type(error).__name__, "trace": " ".join(f"{f.filename}:{f.lineno}" for f in frames[-8:])}
        return json.dumps(line | getattr(record, "fields", {}))


def start(*, plain: bool) -> None:
    """Set up logs and traces. `plain` logs have whole messages, for finding a fault."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(message)s %(fields)s", defaults={"fields": ""}) if plain else _Json()
    )
    logging.getLogger().handlers[:] = [handler]
    log.setLevel(logging.INFO)
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            raise ConfigError("Traces need Tenfold's `traces` extra: in a checkout, pip install '.[traces]'.") from None
        name = os.environ.get("OTEL_SERVICE_NAME", "tenfold")
        provider = TracerProvider(resource=Resource.create({"service.name": name}))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
