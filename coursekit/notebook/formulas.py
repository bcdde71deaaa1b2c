"""TeX as Typst's mathematics, by way of MathML."""

import json
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, fromstring

from latex2mathml.converter import convert

# What MathJax knows and the converter does not, or spells otherwise.
SPELLINGS = {
    r"\\(begin|end)\{(?:aligned|align|split|gathered|gather|eqnarray|multline|equation)\*?\}": r"\\\1{align*}",
    r"\\(?:nonumber|notag|label\{[^}]*\})": "",
    r"\\bm(?![a-zA-Z])": r"\\boldsymbol",
    r"\\color\{(\w+)\}\s*(\{[^{}]*\})": r"{\\color{\1}\2}",
}
VARIANTS = {"normal": "upright", "script": "cal", "double-struck": "bb", "fraktur": "frak", "monospace": "mono"}
VARIANTS |= {"sans-serif": "sans", "bold": "bold", "bold-italic": "bold", "italic": "italic"}
ACCENTS = dict(
    zip(
        "^~¯˙¨→ˇ˘´`˜",
        ["hat", "tilde", "macron", "dot", "dot.double", "arrow", "caron", "breve", "acute", "grave", "tilde"],
        strict=True,
    )
)
STRETCHED = {
    ("mover", "―"): "overline",
    ("munder", "―"): "underline",
    ("mover", "⏞"): "overbrace",
    ("munder", "⏟"): "underbrace",
}
SCRIPTS = {"msub": "b", "msup": "t", "msubsup": "bt", "munder": "b", "mover": "t", "munderover": "bt"}
OPENING, CLOSING = "([{|‖⟨", ")]}|‖⟩"


def quoted(text: str) -> str:
    """As a string of Typst's, in which nothing is markup."""
    return json.dumps(re.sub(r"[\x00-\x08\x0b-\x1f]", "", text), ensure_ascii=False)


def colour(name: str) -> str:
    """Raises ValueError unless it is a colour."""
    from matplotlib.colors import is_color_like, to_hex  # Slow to import.

    if not is_color_like(name := name.strip().lower()):
        raise ValueError(f"the colour {name}")
    return f'rgb("{to_hex(name)}")'


def typst_formula(tex: str, inline: bool) -> str:
    """What stands between Typst's dollar signs. Raises ValueError, naming the part, if some of it would be lost."""
    if (bare := re.sub(r"\\.", "", tex)).count("{") != bare.count("}"):
        raise ValueError("a lone brace")
    for pattern, spelling in SPELLINGS.items():
        tex = re.sub(pattern, spelling, tex)
    try:
        mathml = convert(tex, xmlns="", display="inline" if inline else "block")
        return _node(fromstring(re.sub(r"&(?![#\w]+;)", "&amp;", mathml)))
    except ValueError:
        raise
    except Exception as error:  # The converter has an exception of its own for each slip.
        raise ValueError("a brace or an argument") from error


def _row(nodes: Sequence[Element]) -> str:
    parts = [_node(node) for node in nodes]
    for at in range(1, len(nodes) - 1):
        # A matrix or a binomial comes as three parts, whose brackets must grow.
        is_tall = nodes[at].tag == "mtable" or nodes[at].get("linethickness") == "0"
        if is_tall and (nodes[at - 1].text or " ") in OPENING and (nodes[at + 1].text or " ") in CLOSING:
            parts[at - 1 : at + 2] = [f"lr({' '.join(parts[at - 1 : at + 2])})", "", ""]
    return " ".join(parts).strip() or '""'


def _node(node: Element) -> str:
    parts, tag = list(node), node.tag
    if tag in ("mi", "mo", "mn", "mtext"):
        body = _token(tag, node.text or "")
    elif tag in SCRIPTS:
        body = _with_scripts(tag, parts)
    elif tag == "mfrac":
        above, below = map(_node, parts)
        body = f"vec(delim: #none, {above}, {below})" if node.get("linethickness") == "0" else f"frac({above}, {below})"
    elif tag == "mroot":
        body = f"root({_node(parts[-1])}, {_row(parts[:-1])})"
    elif tag == "mtable":
        body = _table(node)
    elif tag == "mspace":
        width = re.fullmatch(r"-?[\d.]+(em|pt|cm|mm|in)", node.get("width", ""))
        body = "\\ " if node.get("linebreak") else f"#h({width[0]}) " if width else '""'
    else:
        body = {"msqrt": "sqrt({})", "mphantom": "#hide(${}$) "}.get(tag, "{}").format(_row(parts))
        if tag == "menclose":
            body = (
                f"#box(stroke: 0.5pt, inset: 3pt, ${body}$) "
                if "box" in node.get("notation", "")
                else f"cancel({body})"
            )
        elif parts and parts[0].get("stretchy") == parts[0].get("fence") == "true":
            body = f"lr({body})"
    if variant := VARIANTS.get(node.get("mathvariant", "")):
        body = f"{variant}({body})"
    return f"text(fill: #{colour(name)}, {body})" if (name := node.get("mathcolor")) else body


def _token(tag: str, text: str) -> str:
    text = re.sub(r"\\([_%&#${}])", r"\1", text) if tag == "mtext" else text
    if text.startswith("\\") and len(text) > 1:
        raise ValueError(text)
    if tag in ("mi", "mo") and len(text) == 1:
        return f"\\u{{{ord(text):x}}}"
    return f"op({quoted(text)})" if tag in ("mi", "mo") and text else quoted(text)


def _with_scripts(tag: str, parts: list[Element]) -> str:
    places = SCRIPTS[tag]
    base, scripts = _row(parts[: -len(places)]), parts[-len(places) :]
    mark = scripts[0].text or ""
    if (tag, mark) in STRETCHED:
        return f"{STRETCHED[tag, mark]}({base})"
    if tag == "mover" and mark in ACCENTS:
        return f"accent({base}, {ACCENTS[mark]})"
    base = base if tag.startswith("ms") else f"limits({base})"
    return f"attach({base}, {', '.join(f'{place}: {_node(one)}' for place, one in zip(places, scripts, strict=True))})"


def _table(table: Element) -> str:
    rows = [[_row(list(cell)) for cell in row] for row in table]
    if table.get("displaystyle") == "true":  # Aligned lines.
        return " \\ ".join(" & ".join(row) for row in rows)
    side = "left" if any(cell.get("columnalign") == "left" for cell in table.iter("mtd")) else "center"
    return f"mat(delim: #none, align: #{side}, {'; '.join(', '.join(row) for row in rows if row)})"
