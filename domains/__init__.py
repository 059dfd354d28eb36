"""The bundled simulators."""
