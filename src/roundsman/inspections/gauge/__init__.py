"""Pointer gauges: `photo` reads any picture with no set-up; `teach` and `model` serve a fixed camera."""
