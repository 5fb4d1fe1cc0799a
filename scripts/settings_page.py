"""Prints docs/settings.md from the field descriptions in latent_chat/config.py."""

import json

from pydantic import BaseModel

from latent_chat import config
from latent_chat.presets import get_preset_settings

INTRODUCTION = """# Settings

Give a setting as `--set hidden_size=512`, in a TOML, YAML or JSON file with `--config`, or to `fit` by name. `--set`
wins over `--config`, and both over the preset. An unknown name is an error. The defaults are those of the `small`
preset; `latent_chat/presets.py` has the papers'. `scripts/settings_page.py` writes this page."""

GROUPS: dict[str, type[BaseModel]] = {
    "Text": config.TextSettings,
    "Model": config.ModelSettings,
    "Training": config.TrainingSettings,
    "Search": config.SearchSettings,
}


def main() -> None:
    print(INTRODUCTION)
    for title, group in GROUPS.items():
        print(f"\n## {title}\n\n| Setting | Default | Meaning |\n| --- | --- | --- |")
        for name, field in group.model_fields.items():
            overrides = {model: get_preset_settings("small", model).get(name) for model in config.MODEL_NAMES}
            defaults = [
                format_value(field.default),
                *(f"{model}: {format_value(value)}" for model, value in overrides.items() if value is not None),
            ]
            print(f"| `{name}` | {'; '.join(defaults)} | {field.description} |")


def format_value(value: object) -> str:
    return "none" if value in (None, ()) else json.dumps(value).strip('"')


if __name__ == "__main__":
    main()
