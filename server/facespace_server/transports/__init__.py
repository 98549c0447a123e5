"""The ways for a call to reach `api`. They hold no policy."""
