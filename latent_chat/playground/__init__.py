"""The web interface of `chat --web`. Only the `page` module imports Gradio."""
