"""Turns the config file and the flags into frozen settings."""

from .destinations import Destination, destinations, heartbeat_url
from .settings import Settings, default_config_file, load

__all__ = ["Destination", "Settings", "default_config_file", "destinations", "heartbeat_url", "load"]
