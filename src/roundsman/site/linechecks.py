"""Whether what a point's line keys name is there in the rest of the site's file."""

from collections.abc import Iterator, Mapping

from roundsman.site.settings import Point, Problem, Settings, suggestion

WITH_VALUES = ("gauge", "thermal")


def loose_line_ends(settings: Settings) -> Iterator[Problem]:
    turning = {point.camera for point in settings.points.values() if point.preset and point.enabled}
    for name, point in settings.points.items():
        for key, cause in _loose_ends(name, point, settings):
            yield ("points", name, *key), cause
        if point.enabled and not point.preset and point.camera in turning:
            yield ("points", name), f'other points turn the camera "{point.camera}", so this one needs a `preset` too'


def valueless_sources(settings: Settings, kinds: Mapping[str, str]) -> Iterator[Problem]:
    """`kinds` are those of the points whose models could be loaded."""
    for name, point in settings.points.items():
        for key, source in point.sources.items():
            if source.point in kinds and (kind := kinds[str(source.point)]) not in WITH_VALUES:
                yield ("points", name, key, "point"), f"the {source} is {kind}, and has no value"


def _loose_ends(name: str, point: Point, settings: Settings) -> Iterator[Problem]:
    others = [other for other in settings.points if other != name]
    for key, source in point.sources.items():
        for what, known in (("zone", point.zones), ("point", others), ("signal", settings.signals)):
            if (named := getattr(source, what)) is not None and named not in known:
                other = "other " * (what == "point")
                yield (key, what), f"there is no {other}{source}{suggestion(named, known)}"
    camera = settings.cameras.get(point.camera)
    if point.strip and camera and not camera.pushes:
        yield ("strip",), f'the camera "{point.camera}" gives single frames; blocks come by folder, post or GenICam'
