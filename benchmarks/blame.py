"""How often the feedback quotes a planted fault's line, or one beside it, among twelve at most.

`python -m benchmarks.blame FOLDER` also keeps each faulty AM and its feedback there.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.measure import BIN, ROOT, Row

MOST_LINES = 12
SPECS = {
    "dragon": ("dragon.fcdsl", 10),
    "farm": ("farm.fcdsl", 1),
    "autoscaling": ("examples/autoscaling/autoscaling.fcdsl", 20),
}
"""With the runs for each initial state."""


class Planted(NamedTuple):
    name: str
    domain: str
    style: str
    source: str
    line: int


def planted_ams() -> Iterator[Planted]:
    faults = yaml.safe_load((ROOT / "benchmarks/planted/faults.yaml").read_bytes())
    for file, edits in faults.items():
        path = ROOT / file
        name = f"{path.parent.name}_direct" if path.stem == "valid" else path.stem
        domain, style = name.split("_")
        valid = path.read_text(encoding="utf-8")
        for number, (old, new) in enumerate(edits, 1):
            before, after = valid.split(old)
            line = before.count("\n") + 1
            yield Planted(f"{name}_{number}", domain, style, before + new + after, line)


def feedback_on(am: Planted) -> str:
    """The model is `cat`."""
    spec, runs = SPECS[am.domain]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "examples/autoscaling", folder / "examples/autoscaling")
        shutil.copy(ROOT / "conftest.py", folder)
        (folder / "reply.md").write_text(f"```python\n{am.source}```\n", encoding="utf-8")
        options = [f"--spec={spec}", f"--runs={runs}", "--iterations=1", "--no-confirm"]
        model = f"--llm-command=cat {folder / 'reply.md'}"
        done = subprocess.run(
            [BIN / "pytest-vibe", *options, model], cwd=folder, capture_output=True
        )
        if done.returncode != 1:
            sys.exit(f"{am.name} ended with {done.returncode}, and not as an AM that fails.")
        (feedback,) = folder.glob("vibe-runs/*/01/feedback.md")
        return feedback.read_text(encoding="utf-8")


def quoted_lines(feedback: str) -> set[int]:
    return set(map(int, re.findall(r"generated\.py:(\d+)", feedback)))


def is_found(am: Planted, quoted: set[int]) -> bool:
    return len(quoted) <= MOST_LINES and any(abs(line - am.line) <= 1 for line in quoted)


def rows(keep: Path | None = None) -> Iterator[Row]:
    found: dict[str, list[bool]] = {"direct": [], "plan": [], "helpers": []}
    sizes = []
    for am in planted_ams():
        feedback = feedback_on(am)
        quoted = quoted_lines(feedback)
        found[am.style].append(is_found(am, quoted))
        sizes.append(len(quoted))
        if keep:
            (keep / f"{am.name}.py").write_text(am.source, encoding="utf-8")
            (keep / f"{am.name}.md").write_text(feedback, encoding="utf-8")
    hits = sum(map(sum, found.values()))
    styles = ", ".join(f"{style} {sum(own)} of {len(own)}" for style, own in found.items())
    measured = f"{styles}; {sum(sizes) / len(sizes):.1f} lines quoted on average"
    work = f"Feedback that quotes the planted fault, of {len(sizes)}"
    yield Row(work, measured, 10 * hits / len(sizes), "in 10", at_least=8)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    print(*rows(Path(sys.argv[1])))
