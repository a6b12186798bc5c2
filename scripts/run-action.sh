#!/usr/bin/env bash
# The last step of action.yml: runs Pawl, writes the job summary and the outputs, and exits with Pawl's exit code.
set -uo pipefail

# GitHub rejects a job summary over 1 MiB.
max_summary_bytes=1000000

run_pawl() { node "$GITHUB_ACTION_PATH/dist/pawl.js" "$@"; }

if [[ ! $INPUT_COMMAND =~ ^(verify|run|do)$ ]]; then
  echo "::error::The input 'command' must be verify, run or do."
  exit 2
fi
args=()
while IFS= read -r line; do
  [[ -n ${line%$'\r'} ]] && args+=("${line%$'\r'}")
done <<<"$INPUT_ARGS"

output_directory=$(mktemp -d "$RUNNER_TEMP/pawl.XXXXXX")
log=$output_directory/output.log
report=$output_directory/report.md

# The output quotes the model and its commands, so the runner must not interpret workflow commands in it.
resume_token=$(node -p 'crypto.randomUUID()')
echo "::stop-commands::$resume_token"
run_pawl "$INPUT_COMMAND" ${args[@]+"${args[@]}"} 2>&1 | tee "$log"
exit_code=${PIPESTATUS[0]}
echo "::$resume_token::"

# After verify or a usage error (2), the latest run, if there is one, is not this job's.
if [[ $INPUT_COMMAND == verify || $exit_code == 2 ]] || ! run_pawl report --markdown >"$report"; then
  { printf '## pawl %s: exit code %s\n\n' "$INPUT_COMMAND" "$exit_code"; tail -n 500 "$log" | sed 's/^/    /'; } >"$report"
fi
head -c "$max_summary_bytes" "$report" >>"$GITHUB_STEP_SUMMARY"
printf 'exit-code=%s\nreport=%s\n' "$exit_code" "$report" >>"$GITHUB_OUTPUT"
exit "$exit_code"
