"""Turning a digest or a report into a message, and handing it to the mail server."""

import smtplib
from contextlib import suppress
from email.utils import make_msgid, parseaddr

from django.conf import settings
from django.core.mail import EmailMessage, EmailMultiAlternatives, get_connection

from ciboard.digest.rendering import Letter
from ciboard.text.untrusted import one_line
from ingest.work.retries import TryLater


class Refused(TryLater):
    """The mail did not get through. The message gives the cause and the remedy."""


def new_message_id() -> str:
    # The default domain is this machine's name, which can take a slow look-up to learn.
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    return make_msgid(domain=domain if domain and domain.isascii() else "localhost")


def compose(letter: Letter, recipient: str, message_id: str, unsubscribe_url: str = "") -> EmailMultiAlternatives:
    headers = {"Message-ID": message_id, "Auto-Submitted": "auto-generated"}
    if unsubscribe_url:
        headers |= {"List-Unsubscribe": f"<{unsubscribe_url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    message = EmailMultiAlternatives(letter.subject, letter.text, to=[recipient], headers=headers)
    message.attach_alternative(letter.html, "text/html")
    return message


def send(message: EmailMessage) -> None:
    try:
        connection = get_connection()
        try:
            connection.open()
            connection.send_messages([message])
        finally:
            # A server that has taken the mail and then fails to say goodbye has still taken it.
            with suppress(OSError):
                connection.close()
    except (OSError, ValueError) as error:
        raise Refused(one_line(_explain(error), 400)) from None


def _explain(error: Exception) -> str:
    if settings.EMAIL_FILE_PATH:
        return f"Cannot write mail to {settings.EMAIL_FILE_PATH}: {error}. Check that folder, or set EMAIL_URL."
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return f"{_answer(*next(iter(error.recipients.values())))} Check the address."
    if isinstance(error, smtplib.SMTPResponseException):
        return f"{_answer(error.smtp_code, error.smtp_error)} If that lasts, check EMAIL_URL and CIBOARD_EMAIL_FROM."
    if isinstance(error, OSError):
        return f"Cannot use the mail server: {str(error).rstrip('.')}. Check EMAIL_URL."
    return f"Cannot write the mail: {error}. Check the address, EMAIL_URL and CIBOARD_EMAIL_FROM."


def _answer(code: int, words: bytes | str) -> str:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    return f"The mail server answered {code} {text.rstrip('.')}."
