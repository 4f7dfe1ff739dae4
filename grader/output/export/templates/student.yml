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

      - uses: your-org/grader@main
        with:
          path: .
          assignment: ""
          arguments: --one --html feedback.html

      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: feedback
          path: feedback.html
