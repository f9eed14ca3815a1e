"""A table as Markdown and as LaTeX. Whatever its cells hold stays text."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass

from anyascii import anyascii

_TEXT_COLUMNS = (
    "method",
    "each seed",
    "options",
    "agent",
    "was given",
)  # the others hold numbers, and are set to the right
_LINES_A_PAGE = 50
_LETTERS_A_NAME, _LETTERS_A_HEADING, _LETTERS_A_CAPTION = 26, 64, 50  # in one line
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon phi "
    "chi psi omega"
)
_IN_LATEX = {
    **{char: f"\\{char}" for char in "#%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # at the start of a line, they would belong to the \\ before it
    **{chr(ord("α") + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split()) if name != "o"},  # noqa: RUF001
    "\\": r"$\backslash$",
    "$": r"$\$$",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "~": r"\~{}",
    "^": r"\^{}",
    "`": r"\`{}",
    "−": "$-$",
    "–": "--",
    "†": r"$^\dagger$",
}


@dataclass(frozen=True)
class Table:
    """`blocks` has, under each heading, lines of cells by column. A column without any text is left out."""

    caption: str
    label: str
    blocks: dict[str, list[dict[str, str]]]

    @property
    def columns(self) -> list[str]:
        lines = [line for block in self.blocks.values() for line in block]
        return [name for name in lines[0] if any(line[name] for line in lines)]

    @property
    def narrow_columns(self) -> list[str]:
        """Those that fit a printed page or a terminal."""
        return [name for name in self.columns if name != "each seed"]

    def markdown(self) -> str:
        columns = self.columns
        lines = [list(map(_as_markdown, columns)), ["---" if name in _TEXT_COLUMNS else "--:" for name in columns]]
        for heading, block in self.blocks.items():
            if heading:
                lines.append([f"**{_as_markdown(heading)}**"] + [""] * (len(columns) - 1))
            lines += [[_as_markdown(line[name]) for name in columns] for line in block]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{_as_markdown(self.caption)}\n"

    def latex(self) -> str:
        """It needs no package, and has the rules of booktabs where that is loaded. A long one takes several floats."""
        columns = self.narrow_columns
        pages: list[list[str]] = [[]]
        height = len(self.caption) / _LETTERS_A_CAPTION
        for heading, block in self.blocks.items():
            parts = map(_as_latex, textwrap.wrap(heading, _LETTERS_A_HEADING))
            title = [rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{part}}}}}" for part in parts]
            for line in block:
                name = list(map(_as_latex, textwrap.wrap(line["method"], _LETTERS_A_NAME)))
                if pages[-1] and height + len(name) > _LINES_A_PAGE:
                    pages.append([])
                    height = 0
                if line is block[0] or not pages[-1]:
                    pages[-1] += [rf"\midrule {title[0]}", *title[1:]]
                    height += len(title) + 0.5  # with its rule
                pages[-1].append(" & ".join([name[0], *(_as_latex(line[column]) for column in columns[1:])]))
                pages[-1] += [rf"\quad {rest}" for rest in name[1:]]
                height += len(name)
        first = rf"\caption{{{_as_latex(self.caption)}}}\label{{tab:{self.label}}}"
        captions = [first] + [rf"\caption{{Table~\ref{{tab:{self.label}}}, continued.}}"] * (len(pages) - 1)
        return "\n".join(_float(caption, columns, lines) for caption, lines in zip(captions, pages, strict=True))


def _float(caption: str, columns: list[str], lines: list[str]) -> str:
    alignment = "".join("l" if name in _TEXT_COLUMNS else "r" for name in columns)
    parts = [
        r"\begin{table}[tp]",
        "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")),
        caption,
        r"\medskip\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\centerline{{\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *(rf"{line} \\" for line in [" & ".join(map(_as_latex, columns)), *lines]),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(parts) + "\n"


def _as_markdown(text: str) -> str:
    """An underscore within a word has no meaning there."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _as_latex(text: str) -> str:
    """Letters that plain pdfLaTeX has no font for are spelt in Latin ones."""
    letters = "".join(char if _is_in_latex(char) else anyascii(char) for char in unicodedata.normalize("NFC", text))
    pieces = re.split("(?<=-)(?=-)", letters)  # two hyphens would make a dash
    return "{}".join("".join(_IN_LATEX.get(char, char) for char in piece) for piece in pieces)


def _is_in_latex(char: str) -> bool:
    is_accented = char <= "ÿ" and not unicodedata.is_normalized("NFD", char)
    return char.isascii() or char in _IN_LATEX or is_accented
