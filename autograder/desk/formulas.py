"""TeX as MathML, which browsers set by themselves, with no script and no download."""

import html
import re
import unicodedata
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import Converter

from coursekit.notebook.formulas import CLOSING, OPENING, SPELLINGS

LONGEST_FORMULA = 5000
MOST_EXPANSIONS, LONGEST_MACRO = 200, 100
TAGS = {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "msub", "msup", "msubsup", "munder", "mover", "munderover"}
TAGS |= {"mfrac", "msqrt", "mroot", "mtable", "mtr", "mtd", "mstyle", "mpadded", "mphantom", "menclose"}
ATTRIBUTES = {"display", "displaystyle", "scriptlevel", "mathvariant", "mathcolor", "stretchy", "fence", "form"}
ATTRIBUTES |= {"accent", "accentunder", "movablelimits", "largeop", "linethickness", "columnalign", "notation"}
ATTRIBUTES |= {"lspace", "rspace", "width", "minsize", "maxsize"}
Macro = tuple[list[str], int]


class Macros(dict[str, Macro]):
    """Those of one text. A macro can call itself or double its argument, so their work is bounded."""

    expansions = 0

    def __setitem__(self, name: str, macro: Macro) -> None:
        used = re.findall(r"#\d+", "".join(macro[0]))
        if len(used) > len(set(used)) or len(macro[0]) > LONGEST_MACRO or macro[1] > 9:
            raise ValueError("a macro that could grow without end")
        super().__setitem__(name, macro)

    def __getitem__(self, name: str) -> Macro:
        self.expansions += 1
        if self.expansions > MOST_EXPANSIONS:
            raise ValueError("too many macros")
        return super().__getitem__(name)


def mathml(tex: str, inline: bool, macros: Macros) -> str | None:
    """None if some of it would be lost."""
    if len(tex) > LONGEST_FORMULA or (bare := re.sub(r"\\.", "", tex)).count("{") != bare.count("}"):
        return None
    for pattern, spelling in SPELLINGS.items():
        tex = re.sub(pattern, spelling, tex)
    if "\\\\" in tex and "\\begin" not in tex and not inline:
        tex = rf"\begin{{matrix}}{tex}\end{{matrix}}"  # Browsers break no lines in a formula.
    converter = Converter(display="inline" if inline else "block")
    converter.macros = macros
    try:
        formula = converter.convert_to_element(tex)
        for node in list(formula.iter()):
            _for_browsers(node)
        return tostring(formula, encoding="unicode", short_empty_elements=False)
    except Exception:  # The converter has an exception of its own for each slip.
        return None


def _for_browsers(node: Element) -> None:
    """They know only the core of MathML."""
    text = html.unescape(node.text or "")
    if node.tag == "mtext":
        text = re.sub(r"\\([_%&#${}])", r"\1", text)
    elif re.match(r"\\[A-Za-z]", text):
        node.set("mathcolor", "#d55e00")  # An unknown command, which the notebook shows in red too.
    if (variant := node.get("mathvariant", "normal")) != "normal":
        text = "".join(_styled(letter, variant) for letter in text)
    node.text = text
    if node.tag == "mover" and len(node) == 2 and node[1].text in ("&#x000AF;", "&#x02015;"):
        node[1].text = "‾"
        node.set("accent", "true")
    for at in range(len(node) - 2, 0, -1):  # A bracket grows to the height of its row, so a matrix gets its own.
        before, after = (html.unescape(node[side].text or " ") for side in (at - 1, at + 1) if side < len(node))
        if node[at].tag == "mtable" and before in OPENING and after in CLOSING and len(node) > 3:
            row = Element("mrow")
            row.extend(node[at - 1 : at + 2])
            node[at - 1 : at + 2] = [row, Element("mrow"), Element("mrow")]


def _styled(letter: str, variant: str) -> str:
    """Unicode has a letter for each style."""
    name = re.sub(r"^(LATIN|GREEK) | LETTER", "", unicodedata.name(letter, ""))
    style = variant.upper().replace("BOLD-", "BOLD ")
    for candidate in (f"MATHEMATICAL {style} {name}", f"{style} {name}", f"MATHEMATICAL {style.split()[0]} {name}"):
        try:
            return unicodedata.lookup(candidate)
        except KeyError:
            continue
    return letter
