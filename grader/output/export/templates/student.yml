# For a student's own repository. It needs no key, and its result is unofficial.
name: Check my homework

on: [push, workflow_dispatch]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"

      # -P keeps the files of this repository from being imported in place of pip or the grader.
      # For PyTorch or the boosting libraries, add [torch] or [colab] after .whl.
      - name: Install
        run: python -P -m pip install --quiet ".github/workflows/grader.whl"

      - name: Grade
        env:
          ASSIGNMENT: ""
        run: python -P -m grader . --one --html feedback.html ${ASSIGNMENT:+"--assignment=$ASSIGNMENT"}

      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: feedback
          path: feedback.html
