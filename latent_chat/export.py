"""Write a run's best weights as the next numbered SavedModel version, and print its path."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from latent_chat.command import Parser
from latent_chat.options import add_setting_arguments, parse_setting_overrides
from latent_chat.startup import import_keras


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("export", __doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory")
    parser.add_argument("--to", type=Path, metavar="DIR", help="the directory of versions (default: the run's own)")
    parser.add_argument("-n", type=int, default=5, help="the number of replies that the signatures return (default: 5)")
    add_setting_arguments(parser)
    parser.run(_run_export, argv)


def _run_export(arguments: argparse.Namespace) -> None:
    from latent_chat.files.atomic_write import require_writable
    from latent_chat.storage.blocked_phrases import add_blocked_phrases
    from latent_chat.storage.run_directory import RunDirectory
    from latent_chat.suggestion.replier import check_options

    check_options(arguments.n)
    run, overrides = RunDirectory(arguments.run), parse_setting_overrides(arguments)
    settings = run.resolve_search_settings(overrides)
    directory = arguments.to or run.get_export_directory(run.manifest.named_by_user)
    require_writable(directory, "--to")
    if overrides.pop("blocked", None):
        require_writable(run.path)
        add_blocked_phrases(run.path, settings.blocked)

    import_keras()
    from latent_chat.serving.run_export import export_run

    print(export_run(run, directory, arguments.n, overrides))


if __name__ == "__main__":
    main()
