# For a private repository with submissions/ and, if the assignment has data, data/.
# Put the content of answers.csv in the repository secret ANSWERS_CSV.
name: Grade the class

on: [push, workflow_dispatch]

permissions:
  contents: read

concurrency: grade-${{ github.ref }}

jobs:
  grade:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Restore earlier results
        uses: actions/cache/restore@v4
        with:
          path: grades
          key: grades-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: grades-

      - name: Gather the data, the key and the teacher's tables
        id: inputs
        env:
          ANSWERS_CSV: ${{ secrets.ANSWERS_CSV }}
        run: |
          data="$RUNNER_TEMP/data"
          mkdir -p "$data" grades
          if [ -d data ]; then cp -R data/. "$data"; fi
          if [ -n "$ANSWERS_CSV" ]; then printf '%s\n' "$ANSWERS_CSV" > "$data/answers.csv"; fi
          if [ -n "$(ls -A "$data")" ]; then echo "data=$data" >> "$GITHUB_OUTPUT"; fi
          tables=""
          for table in roster manifest overrides extensions; do
            if [ -f "$table.csv" ]; then tables="$tables --$table $table.csv"; fi
          done
          echo "tables=$tables" >> "$GITHUB_OUTPUT"

      - uses: your-org/grader@main
        with:
          path: submissions
          assignment: ""
          data: ${{ steps.inputs.outputs.data }}
          arguments: --out grades --junit grades/junit.xml ${{ steps.inputs.outputs.tables }}

      # Also after a cancelled or timed-out run, which the next one then resumes.
      - name: Save results
        if: always()
        uses: actions/cache/save@v4
        with:
          path: grades
          key: grades-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        with:
          name: grades
          path: grades
