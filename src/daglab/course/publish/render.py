"""Markdown, code and stored outputs as HTML that needs nothing from the network."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from inspect import cleandoc

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.anchors import anchors_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.util import ClassNotFound

from daglab.course.notebooks import tags, without_colour
from daglab.exercises import catalog
from daglab.exercises.results import MARKER

_QUESTION = re.compile(r'daglab\.choose\("([^"]+)"')


def coloured(source: str, language: str = "python", _attributes: str = "") -> str:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        lexer = TextLexer()
    return f'<pre class="code"><code>{highlight(source, lexer, HtmlFormatter(nowrap=True)).rstrip()}</code></pre>'


def code_style() -> str:
    return "\n".join(HtmlFormatter(style="xcode").get_token_style_defs(".code"))


def folded(summary: str, body: str) -> str:
    return Markup('<details class="fold"><summary>{}</summary>{}</details>').format(summary, Markup(body))


@dataclass(frozen=True)
class Renderer:
    """Renders one page. `link` maps an address in its source to one in the output, or to None if there is none."""

    link: Callable[[str], str | None]

    def prose(self, text: str) -> str:
        parser = MarkdownIt("commonmark", {"highlight": coloured}).enable(["table", "strikethrough"])
        parser.use(anchors_plugin, max_level=4)
        tokens = parser.parse(text)
        for block in tokens:
            for token in block.children or ():
                self._relink(token)
        html = parser.renderer.render(tokens, parser.options, {})
        return str(html).replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>")

    def _relink(self, token: Token) -> None:
        if token.type == "link_open":
            target = self.link(str(token.attrs.pop("href")))
            token.attrs.update({"href": target} if target else {})
        elif token.type == "image":
            target = self.link(str(token.attrs["src"]))
            if target and not target.startswith(("http:", "https:", "//")):
                token.attrs["src"] = target
            else:
                token.type = "text"  # its description, in place of a picture that is not there offline

    def cell(self, cell: NotebookNode) -> str:
        """A reader has no kernel, so hints, solutions and answers are folded in place of checks and blanks."""
        if cell.cell_type == "markdown":
            return f'<div class="prose">{self.prose(cell.source)}</div>'
        if cell.cell_type != "code" or "check" in tags(cell):
            return ""
        if "question" in tags(cell) and (found := _QUESTION.search(cell.source)):
            return self._answer(found[1])
        source = coloured(cell.source, "ipython3")
        if "exercise" in tags(cell) and (found := re.search(MARKER, cell.source)):
            return f'<div class="exercise">{source}{self._help(found[1])}</div>'
        hidden = cell.metadata.get("jupyter", {}).get("outputs_hidden")
        shown = cell.outputs[1:] if hidden else cell.outputs  # the first is the cover that JupyterLab needs
        outputs = "".join(f'<div class="output">{self._output(output)}</div>' for output in shown)
        if outputs and hidden:
            outputs = folded("Show what happens", outputs)
        return f'<div class="cell">{source}{outputs}</div>'

    def _help(self, id: str) -> str:
        exercise = catalog.exercise(id)
        hints = [folded(f"Hint {n}", self.prose(cleandoc(hint))) for n, hint in enumerate(exercise.hints, 1)]
        solution = coloured(catalog.answers(id).solution) + self.prose(cleandoc(exercise.why))
        return "".join([*hints, folded("Solution", solution)])

    def _answer(self, id: str) -> str:
        question = catalog.question(id)
        reasons = [
            f"**{letter}{' is right.' if letter == question.answer else ':'}** {cleandoc(choice.why)}"
            for letter, choice in sorted(question.lettered.items(), key=lambda each: each[0] != question.answer)
        ]
        return folded("Answer", self.prose("\n\n".join(reasons)))

    def _output(self, output: NotebookNode) -> str:
        if output.output_type == "stream":
            return Markup('<pre class="{}">{}</pre>').format(output.name, without_colour(output.text))
        if output.output_type == "error":
            frames = without_colour("".join(f"{frame}\n" for frame in output.traceback[:-1]))
            html = Markup('<pre class="stderr"><span class="frames">{}</span>{}: {}</pre>')
            return html.format(frames, output.ename, output.evalue)
        data = output.data
        if "text/html" in data:
            return str(data["text/html"])
        if "text/markdown" in data:
            return f'<div class="prose">{self.prose(data["text/markdown"])}</div>'
        for kind in ("image/svg+xml", "image/png", "image/jpeg"):
            if kind in data:
                content = base64.b64encode(data[kind].encode()).decode() if "svg" in kind else data[kind].strip()
                return Markup('<img src="data:{};base64,{}" alt="{}">').format(
                    kind, content, data.get("text/plain", "")
                )
        return Markup("<pre>{}</pre>").format(data.get("text/plain", ""))
