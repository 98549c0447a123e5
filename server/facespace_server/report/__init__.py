"""A model, or an evaluation, as one self-contained page of figures."""

from facespace_server.report.page import render, render_study

__all__ = ["render", "render_study"]
