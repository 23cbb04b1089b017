"""Tables, and the numbers in them."""


def table(header: list[str], rows: list[list[str]], align: str = "--:") -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---|" + f"{align}|" * (len(header) - 1))
    return "\n".join(lines) + "\n"


def figure(value: float, digits: int = 3) -> str:
    """With so many significant digits, and no exponent."""
    if not value:
        return "0"
    decimals = digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"
