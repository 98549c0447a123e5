"""Galleries in service: live snapshots, enrolment, searches, training runs and erasure."""
