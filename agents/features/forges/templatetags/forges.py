from django import template

from agents.features.forges.queries import pull_requests

register = template.Library()

register.simple_tag(pull_requests.earlier_pull_request)
register.simple_tag(pull_requests.pull_request_of)
register.simple_tag(pull_requests.why_no_pull_request)
