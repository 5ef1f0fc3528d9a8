"""Leaks on the floor, taught from dry frames.

`view` cuts the floor out of a frame and `pose` checks that the camera still points at it. `compare` takes the
lighting out, `reader` calls each spot dry, wet or covered, and `puddles` and `pools` group the wet ones; `floor` runs
those steps. `watcher`, `tracks` and `stillness` follow puddles from frame to frame. `teach` uses `dry` to build the
dry floor and `practice` to fit the reader to it.
"""
