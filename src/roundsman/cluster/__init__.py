"""Past one machine: a site's watchers, and the inspection of archives, on Ray.

`crew` deals a site's cameras to stations, which are Ray actors. Each has a `keeper` in the site's process, which
reaches it through the `driver`. An `archive` goes through a `pipeline` on Ray Data.
"""
