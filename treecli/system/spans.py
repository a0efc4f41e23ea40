"""Cutting a range into pieces: blocks of work, or temporaries that stay small."""


def spans(count: int, size: float) -> list[slice]:
    """Slices that cover `count` items, `size` at a time, and at least one."""
    step = max(1, int(size))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
