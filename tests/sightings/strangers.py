"""Drawn people who are not enrolled. Each sighting's label says who it really shows."""

from facespace import Picture
from facespace_server.imaging.drawn import draw_face


def stranger(person, view):
    return Picture(draw_face(person, view), label=f"{person}/{view}")


def show(gallery, person, views):
    for view in views:
        assert not gallery.identify(stranger(person, view))


def labels(sightings):
    return sorted(sighting.label for sighting in sightings)


def people_in(sightings):
    return {int(sighting.label.partition("/")[0]) for sighting in sightings}


def group_of(gallery, person):
    [group] = (each for each in gallery.unknown_groups() if people_in(each.sightings) == {person})
    return group
