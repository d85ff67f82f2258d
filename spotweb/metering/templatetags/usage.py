from decimal import ROUND_HALF_UP, Decimal

from django import template

from spotweb.core import money

register = template.Library()


@register.filter
def hours(seconds: int) -> str:
    """Exact, so that a reader can check an amount: "720:05:09"."""
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


@register.filter
def headline(amount: Decimal) -> str:
    """To the cent, unless that would hide most of it."""
    figure = amount.quantize(Decimal("0.01"), ROUND_HALF_UP) if abs(amount) >= 1 or not amount else money.price(amount)
    return f"{figure} {money.currency()}"


register.simple_tag(money.currency)
