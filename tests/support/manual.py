"""The Python manual, whose examples are both run and type-checked."""

import re
from pathlib import Path

PYTHON_PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
PYTHON_EXAMPLES = "\n".join(re.findall(r"^```python\n(.*?)^```", PYTHON_PAGE, re.DOTALL | re.MULTILINE))
