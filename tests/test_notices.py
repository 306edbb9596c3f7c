from io import StringIO

from rich.console import Console

from kgtoolkit import notices


def test_a_terminal_shows_one_bar_at_a_time_with_names_as_text(monkeypatch):
    screen = StringIO()
    monkeypatch.setattr(
        notices, "console", Console(file=screen, force_terminal=True, force_interactive=True, markup=False)
    )
    with notices.progress("[bold]Training", 2) as update:
        with notices.progress("Ranking", 2) as inner:
            inner(1)
        update(1)
    with notices.progress("Scoring", 2):
        notices.notify("a\x07name")
    assert "Ranking" not in screen.getvalue()
    assert all(text in screen.getvalue() for text in ("[bold]Training", "50%", "Scoring", "a\\x07name"))
