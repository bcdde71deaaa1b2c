"""How text is read as Markdown: for the PDF, and for the staff's pages."""

import re

import mistune

# It would take "attachment:" for a harmful address. What goes to a browser is cleaned afterwards.
MARKDOWN = mistune.create_markdown(
    renderer=mistune.HTMLRenderer(escape=False, allow_harmful_protocols=True), plugins=["table", "strikethrough", "url"]
)
CODE_OR_FORMULA = re.compile(
    r"(?P<code>^(?P<fence>```+|~~~+).*?^(?P=fence)|(?P<ticks>`+)[^`]+?(?P=ticks)|\\\$)"
    r"|\$\$(?P<display>.+?)\$\$|\\\\\[(?P<bracketed>.+?)\\\\\]|(?P<environment>\\begin\{(?P<name>[a-z*]+)\}.+?\\end\{(?P=name)\})"
    r"|\$(?P<inline>(?:[^$\n]|\n(?!\s*\n))+?)\$|\\\\\((?P<parenthesised>.+?)\\\\\)",
    re.DOTALL | re.MULTILINE,
)
PLACE = re.compile("\ue000(\\d+)\ue001")  # Holds a formula's place, safe from Markdown's emphasis.
WRAPPERS = {
    **dict.fromkeys(["b", "strong"], "strong"),
    **dict.fromkeys(["i", "em"], "emph"),
    **dict.fromkeys(["s", "del", "strike"], "strike"),
    **dict.fromkeys(["p", "div", "center", "details", "summary", "dl", "dt", "dd", "figure"], "block"),
    **dict.fromkeys(["h1", "h2", "h3", "h4", "h5", "h6"], "heading(level: 3)"),
    **dict.fromkeys(["span", "font", "small", "big", "kbd", "li", "td", "a", "figcaption"], "text()"),
    "u": "underline",
    "sub": "sub",
    "sup": "super",
    "mark": "highlight",
    "th": "strong",
    "blockquote": "quote(block: true)",
}
