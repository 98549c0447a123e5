"""Phrases that the command line and the report both use."""


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 sample" or "1,200 samples"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
