# For a private repository with submissions/ and, if the assignment has data, data/.
# The key is data/answers.csv, or data/answers.csv.gpg with its passphrase in the secret ANSWERS_PASSPHRASE.
name: Grade the class

on: [push, workflow_dispatch]

permissions:
  contents: read

concurrency: grade-${{ github.ref }}

jobs:
  grade:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Restore earlier results
        uses: actions/cache/restore@v5
        with:
          path: grades
          key: grades-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: grades-

      - name: Gather the data, the key and the teacher's tables
        id: inputs
        env:
          ANSWERS_PASSPHRASE: ${{ secrets.ANSWERS_PASSPHRASE }}
        run: |
          data="$RUNNER_TEMP/data"
          mkdir -p "$data" grades
          if [ -d data ]; then cp -R data/. "$data"; fi
          if [ -f "$data/answers.csv.gpg" ]; then
            gpg --quiet --batch --yes --passphrase-fd 0 --output "$data/answers.csv" \
              --decrypt "$data/answers.csv.gpg" <<< "$ANSWERS_PASSPHRASE"
          fi
          if [ -n "$(ls -A "$data")" ]; then echo "data=$data" >> "$GITHUB_OUTPUT"; fi
          tables="--forget earlier"
          for table in roster manifest overrides extensions matches; do
            if [ -f "$table.csv" ]; then
              tables="$tables --$table $table.csv"
            else
              tables="$tables --forget $table"
            fi
          done
          for year in earlier/*; do
            if [ -e "$year" ]; then tables="$tables --earlier $year"; fi
          done
          echo "tables=$tables" >> "$GITHUB_OUTPUT"

      - uses: your-org/grader@main
        with:
          path: submissions
          assignment: ""
          data: ${{ steps.inputs.outputs.data }}
          # When a prediction task is over, change `open` to `closed`, to show the private part.
          arguments: --out grades --accept-sheets --junit grades/junit.xml --leaderboard open ${{ steps.inputs.outputs.tables }}

      # Also after a cancelled or timed-out run, which the next one then resumes.
      - name: Save results
        if: always()
        uses: actions/cache/save@v5
        with:
          path: grades
          key: grades-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v7
        with:
          name: grades
          path: grades

      # Only a prediction task has one. Unlike the rest, it is safe to publish.
      - uses: actions/upload-artifact@v7
        with:
          name: leaderboard
          path: grades/leaderboard.html
          if-no-files-found: ignore
