"""The egg's settings: those of sitecrawl.settings, and from this very egg.

Scrapyd puts an egg last on the path, so an installed sitecrawl would run in place of the deployed one.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from sitecrawl.settings import *  # noqa: F403
