"""Quantities by value. The `kubernetes` package has a parser, but it accepts NaN and belongs to another layer."""

import re
from decimal import ROUND_UP, Context, Decimal

_FORM = re.compile(
    r"([+-]?(?:[0-9]{1,170}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([eE][+-]?[0-9]{1,2}|[KMGTPE]i|[numkMGTPE])?"
)
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
}
_EXACT = Context(prec=400, rounding=ROUND_UP)


def parse(value: object) -> Decimal:
    if not (match := _FORM.fullmatch(str(value).strip())):
        raise ValueError("not a quantity")
    number, suffix = match[1], match[2] or ""
    return _EXACT.multiply(Decimal(number), _FACTORS.get(suffix) or Decimal(f"1{suffix}"))


def spell(value: object, step: str = "1e-9") -> str:
    """One spelling for each value, rounded up to `step` as the API server does."""
    rounded = _EXACT.quantize(parse(value), Decimal(step))
    return format(_EXACT.normalize(rounded), "f") if rounded else "0"
