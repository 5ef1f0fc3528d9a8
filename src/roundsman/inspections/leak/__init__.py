"""Leaks on the floor, taught from dry frames.

`view` cuts the floor out of a frame and `pose` checks that the camera still points at it. `compare` takes the
lighting out, `reader` calls each spot dry, wet or covered, and `puddles` groups the wet ones. `watcher` and
`tracks` follow them from frame to frame.
"""
