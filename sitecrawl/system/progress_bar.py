"""The one look of a progress bar, on standard error."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def progress_bar(*, auto_refresh: bool = False, disable: bool = False) -> "Progress":
    """It disappears when its block ends. With `auto_refresh`, a thread of its own redraws it."""
    from rich import progress  # slow to import, and only a terminal needs it
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        auto_refresh=auto_refresh,
        transient=True,
        redirect_stdout=False,
        disable=disable,
    )
