"""Renders one model's column of the playground as HTML, with all text escaped."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

import latent_chat
from latent_chat.errors import InputError
from latent_chat.startup import import_keras
from latent_chat.storage.run_directory import RunDirectory

if TYPE_CHECKING:
    from latent_chat.inspection import Inspector

MAX_CLUSTERS = 4

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


class Panel:
    """Shows the replies of the run or export at `model_path`, and for a run directory also its latent variable."""

    def __init__(self, model_path: str) -> None:
        self.name = "/".join(Path(model_path).absolute().parts[-2:])
        self.inspector = _load_inspector(model_path) if RunDirectory(Path(model_path)).exists else None
        self.replier = self.inspector or latent_chat.load(model_path)
        self.replier.check_keyword(None)  # Warms up the graph, so that the first request is not slow.

    def render(self, message: str = "", keyword: str = "", **options: Any) -> str:
        """`options` are keyword arguments of `Replier.reply`. An `InputError` is rendered in place of the replies."""
        keyword, traits = keyword.strip(), self.replier.traits
        results: dict[str, Any] = {}
        if message.strip():
            try:
                results = self._query_model(message, keyword if traits.takes_keyword else "", options)
            except InputError as error:
                results = {"error": error}
        return _TEMPLATES.get_template("panel.html").render(
            name=self.name, traits=traits, is_export=not self.inspector, message=message, keyword=keyword, **results
        )

    def _query_model(self, message: str, keyword: str, options: dict[str, Any]) -> dict[str, Any]:
        """Returns the template variables `replies` and, if the model provides them, `clusters` and `uncertainty`."""
        replies = self.replier.reply(message, keyword=keyword, **options)
        results: dict[str, Any] = {"replies": replies}
        if self.inspector and self.inspector.has_clusters:
            results["clusters"] = self.inspector.clusters(message)[:MAX_CLUSTERS]
        if self.inspector and self.inspector.has_uncertainty:  # The last entry of each list is the EOS token.
            results["uncertainty"] = [self.inspector.uncertainty(message, reply.text)[:-1] for reply in replies]
        return results


def _load_inspector(run_directory: str) -> "Inspector":
    import_keras()
    from latent_chat.inspection import Inspector

    return Inspector(run_directory)
