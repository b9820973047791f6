import logging

from django.conf import settings
from django.core.mail import send_mail
from django.template.loader import render_to_string

logger = logging.getLogger(__name__)


def mail_link(address: str, subject: str, template: str, **context: object) -> bool:
    """Send a link, and return whether the server took it. Slow: never call in a transaction."""
    if not (settings.EMAIL_ENABLED and address):
        return False
    try:
        send_mail(subject, render_to_string(f"accounts/mail/{template}", context), None, [address])
    except (OSError, ValueError) as error:
        logger.warning("An e-mail to %s was not sent (%s): check EMAIL_URL.", address, error)
        return False
    return True
