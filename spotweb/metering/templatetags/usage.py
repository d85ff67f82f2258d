from decimal import ROUND_HALF_UP, Decimal

from django import template

from spotweb.core import money

register = template.Library()

CENT = Decimal("0.01")


@register.filter
def hours(seconds: int) -> str:
    """Exact, so that a reader can check an amount: "720:05:09"."""
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


@register.filter
def headline(amount: Decimal) -> str:
    """To the cent, unless it is less than one."""
    figure = money.price(amount) if 0 < abs(amount) < CENT else amount.quantize(CENT, ROUND_HALF_UP)
    return f"{figure} {money.currency()}"


register.simple_tag(money.currency)
