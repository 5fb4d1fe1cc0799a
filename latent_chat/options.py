"""Command-line options that several commands share."""

import argparse
import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from latent_chat.errors import InputError

# A file with any other suffix is parsed as YAML.
_CONFIG_PARSERS: dict[str, Callable[[bytes], Any]] = {
    ".toml": lambda content: tomllib.loads(content.decode("utf-8-sig")),
    ".json": json.loads,
}


def add_setting_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in a TOML, YAML or JSON file")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting; see docs/settings.md"
    )
    parser.add_argument(
        "--block", type=Path, metavar="FILE", help="words and phrases to exclude from replies, one per line"
    )


def parse_setting_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the settings of `--config`, overridden by `--set`, with the entries of `--block` added to `blocked`."""
    from latent_chat.config import Settings
    from latent_chat.decoding.blocklist import read_blocklist

    overrides = _read_config(arguments.config) if arguments.config else {}
    for assignment in arguments.set:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        overrides[name.strip()] = value.strip()
    if arguments.block:
        overrides["blocked"] = [*Settings.parse(overrides).blocked, *read_blocklist(arguments.block)]
    return overrides


def _read_config(path: Path) -> dict[str, Any]:
    try:
        settings = _CONFIG_PARSERS.get(path.suffix.lower(), yaml.safe_load)(path.read_bytes())
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{path}: expected a mapping from setting names to values, such as `hidden_size: 512`")
    return {str(name): value for name, value in (settings or {}).items()}


def add_reply_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run directory, an export directory or one version in it")
    parser.add_argument("-n", type=int, default=5, help="number of replies per message (default: 5)")
    parser.add_argument("--keyword", metavar="WORD", help="a word that every reply must contain (dcvae, hgfu)")
    parser.add_argument(
        "--temperature", type=float, metavar="T", help="sampling temperature of the latent (default: the model's)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="random seed for sampling (default: 0)")


def parse_reply_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Validates the options of `add_reply_arguments`, and returns them as keyword arguments of `Replier.reply`."""
    from latent_chat.suggestion.replier import check_options

    check_options(arguments.n, arguments.temperature, arguments.seed)
    return {name: getattr(arguments, name) for name in ("n", "keyword", "temperature", "seed")}
