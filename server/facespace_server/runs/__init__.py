"""Runs: trainings, rollbacks and calibrations, which go on in the background.

`policy` says when the server starts one by itself, `queue` keeps track of them, and a `job` carries
one out. Its long computations are `tasks`, which may run in a child `process`.
"""
