"""Prints the licences of all that the binaries hold: crates, scripts and fonts. Each text stands once."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def main() -> None:
    tree = cargo("tree", "--workspace", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    folders = {folder.name: folder for folder in (ROOT / "static" / "vendor").iterdir() if folder.is_dir()}
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if crate["source"] and name in linked:
            folders[f"{name} ({crate['license']})"] = Path(crate["manifest_path"]).parent
    holders = defaultdict(list)
    for name, folder in sorted(folders.items()):
        files = [file for file in folder.iterdir() if file.name.upper().startswith(NAMES) and file.is_file()]
        texts = [file.read_text(errors="replace").strip() for file in sorted(files)]
        for text in texts or ["Published without a licence file, under the terms named above."]:
            holders[text].append(name)
    for text, names in holders.items():
        print("=" * 78, *names, "=" * 78, text, "", sep="\n")


if __name__ == "__main__":
    main()
