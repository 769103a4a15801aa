"""Reading the manual's pages and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def blocks(page, language):
    """The page's code blocks in that language. `page` is relative to docs/."""
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def write_files(page, folder):
    """Saves each TOML example under the file name in its first line. Examples of one file are joined."""
    for block in blocks(page, "toml"):
        if named := re.match(r"# (\S+\.toml)\n", block):
            with (folder / Path(named[1]).name).open("a", encoding="utf-8") as file:
                file.write(block)
