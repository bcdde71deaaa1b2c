"""Messages as HTML, in the notebook and on the staff's pages."""

import html
import re


def with_code(text: str) -> str:
    """Only backquotes mean anything."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
