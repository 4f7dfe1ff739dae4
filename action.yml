name: grader
description: Grade a notebook, a CSV of predictions, or a whole class.

inputs:
  path:
    description: What to grade.
    required: true
  assignment:
    description: A built-in assignment's name, or an assignment's folder. Empty to recognise it.
    default: ""
  data:
    description: The folder with the data files and answers.csv.
    default: ""
  arguments:
    description: More options for `grade`, separated by spaces.
    default: ""
  extras:
    description: Extras to install, such as colab.
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.13"

    # -P keeps a student's files in the working folder from being imported in place of pip.
    - name: Install
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -P -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - name: Grade
      shell: bash
      env:
        TARGET: ${{ inputs.path }}
        ASSIGNMENT: ${{ inputs.assignment }}
        DATA: ${{ inputs.data }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        read -ra arguments <<< "$ARGUMENTS"
        if [ -n "$ASSIGNMENT" ]; then arguments+=("--assignment=$ASSIGNMENT"); fi
        if [ -n "$DATA" ]; then arguments+=("--data=$DATA"); fi
        case "$TARGET" in /*) ;; *) TARGET="./$TARGET" ;; esac
        python -P -m grader "$TARGET" "${arguments[@]}"
