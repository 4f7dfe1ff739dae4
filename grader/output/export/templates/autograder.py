"""Classroom 50's entry point. It runs in the student's checkout, and writes result.json there."""

import runpy
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
grade = runpy.run_path(str(HERE / "bootstrap.py"))["grade"]
sys.exit(grade(HERE, "classroom50", Path.cwd(), Path("result.json")))
