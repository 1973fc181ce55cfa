"""structlog, for people and as JSON lines. Events go to standard output, diagnostics to standard error."""

from .output import Console, warn_once

__all__ = ["Console", "warn_once"]
