"""Galleries in service: live snapshots, enrolment, searches, erasure and backups."""
