"""Every number that a threshold depends on.

`make constants` measures the references, and shows what each tuned number does at other values.
"""

from facespace import Framing
from facespace_server.imaging.networks.record import Reference

# The curve is fitted to this share of the pairs, and to no more than so many.
TAIL_SHARE, TAIL_PAIRS = 0.25, 150
# How the curve bends for one sample each: 1 is a power law of the distance, and about 0.6 a
# log-normal. Tuned.
SHAPE = 0.8
# Before any data, the curve's scale is taken to be this many standard deviations, with the weight
# of so many pairs. Tuned.
PRIOR_SCALE, PRIOR_PAIRS = 0.75, 20
# The safety margin: the scale grows by this over the number of searches that it rests on.
# Tuned.
MARGIN = 3
# A gallery that has grown uses the curve beyond where it was checked. As a margin, the chances of a
# false match are multiplied by the growth to this power. Tuned.
GROWTH_MARGIN = 0.25
# The curve starts at the distance of the nearest so many pairs, whose share is known to about 25%.
ANCHOR_PAIRS = 20
# From the second-nearest pair on, the curve may not lie above the measured distances.
FEWEST_COUNTED = 2

# Of the pairs that are set aside as one person, at most this share is expected to be chance.
FALSE_DISCOVERIES = 0.05
# Where nobody has a second sample to compare with, at most so many pairs, or this share of the
# subjects, are set aside. That limits the harm if they are really look-alikes.
FEW_DUPLICATES, DUPLICATE_SHARE = 3, 0.0025

# The fewest subjects for cross-validation, and the fewest with which it gives a better threshold
# than the texture's reference distances, or than a network's. Tuned.
FEWEST_FOR_TRIALS, FEWEST_TO_BEAT_TEXTURE, FEWEST_TO_BEAT_NETWORK = 4, 8, 20
# A household is more alike than people at large, so a reference's distances are shrunk. Tuned.
HOUSEHOLD_SCALE = 0.85
# With one subject, the distance between subjects is unknown, and this stands in for it. Tuned.
LONE_SCALE = 0.9
# Distances between strangers' textures, measured on the sets where they are smallest: Yale B for
# cropped faces, and Georgia Tech for photos.
TEXTURE_REFERENCES = {
    Framing.CROPPED: Reference(0.0273, 0.0128, 0.0083),
    Framing.PHOTO: Reference(0.0266, 0.0145, 0.0091),
}
# With pose and light, a few subjects' textures may lie only this share of the median apart. Tuned.
TEXTURE_SLACK = 0.6
# The references hold for faces that differ from their mirror images by at least this much.
TEXTURE_ASYMMETRY = 0.017

# With no reference and no trials, strangers are taken to spread evenly over at most so many
# dimensions: for tensors, for pixels, and for features that only span the enrolled samples.
TENSOR_DIMENSIONS, PIXEL_DIMENSIONS, SPANNED_DIMENSIONS = 12, 6, 3

# A face is far from a subject when this share of strangers would be nearer. Only warnings use it.
FAR_SHARE = 0.05
