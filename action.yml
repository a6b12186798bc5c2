name: Pawl
description: Runs or verifies a Pawl plan in the sandbox, and writes the report to the job summary
inputs:
  command:
    description: The Pawl command (verify, run or do)
    default: verify
  args:
    description: The command's arguments, one on each line, without shell quoting
    default: ""
  working-directory:
    description: The workspace
    default: .
outputs:
  exit-code:
    description: Pawl's exit code. The step fails unless it is 0
    value: ${{ steps.pawl.outputs.exit-code }}
  report:
    description: The path of the Markdown report
    value: ${{ steps.pawl.outputs.report }}
runs:
  using: composite
  steps:
    - name: Prepare the sandbox
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/ensure-sandbox.sh"'
    - name: Build Pawl
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && { [ -x dist/pawl.js ] || npm ci --include=dev --no-audit --no-fund; }
    - name: Run Pawl
      id: pawl
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/scripts/run-action.sh"'
