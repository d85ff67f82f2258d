from decimal import Decimal

from django.conf import settings


def currency() -> str:
    return str(settings.CURRENCY)


def price(amount: Decimal) -> str:
    """Exact, with at least three decimals: "0.040", "0.0125"."""
    whole, _, decimals = f"{amount:.6f}".partition(".")
    return f"{whole}.{decimals.rstrip('0').ljust(3, '0')}"
