"""What templates get from {% load evaluations %}."""

from django import template

from agents.web.rendering.text import duration
from research.evaluations.statistics import mean_dollars, percent

register = template.Library()

register.filter(duration)
register.filter(mean_dollars)
register.filter(percent)
