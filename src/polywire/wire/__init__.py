"""Bytes on the wire: JSON, HTTP values, event framing and error payloads. No I/O."""
