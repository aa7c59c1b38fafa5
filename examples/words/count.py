"""Writes one text's word counts to NAME.counts, and prints its name and its number of words."""

import re
import sys
from collections import Counter
from pathlib import Path

text = Path(sys.argv[1])
counts = Counter(re.findall(r"\w+", text.read_text().lower()))
Path(f"{text.stem}.counts").write_text("".join(f"{count} {word}\n" for word, count in counts.most_common()))
print(text.name, counts.total())
