# Pawl against its peers on HumanEvalFix. `pi` (with Node 22 or later), `aider` and `mini` must be on PATH.
#
# One task a run:
#   pawl lab humanevalfix humanevalfix-python.jsonl single --half report
#   pawl lab run humanevalfix.yaml --tasks single --out single-results --base-url URL
# Twenty tasks as one job:
#   pawl lab humanevalfix humanevalfix-python.jsonl jobs --half report --per-job 20
#   pawl lab run humanevalfix.yaml --tasks jobs --out jobs-results --base-url URL --max-time 100m --max-tokens 2000000
# Bugs injected into a real package, with no file named:
#   node package-bugs.mjs bugs PACKAGE_DIRECTORY 5 TEST_COMMAND SOURCE_FILE...
#   pawl lab run humanevalfix.yaml --tasks bugs --out bugs-results --base-url URL
# One-step tasks, for a model that solves none of those:
#   node chores.mjs chores report 20
#   pawl lab run humanevalfix.yaml --tasks chores --out chores-results --base-url URL
#
# Tune with `--half tune`, and leave the other half for the report.
version: 1
name: HumanEvalFix
model: { contextWindow: 8192 } # No temperature: each arm keeps its own sampling settings.
repeats: 3
budget: { tokens: 100000, time: 8m }

arms:
  - name: pawl

  - name: pi
    bare: true
    agent:
      - &set-up-pi |
        type pi > /dev/null || exit 127
        export PI_OFFLINE=1 PI_TELEMETRY=0 PI_SKIP_VERSION_CHECK=1 PI_CODING_AGENT_DIR=$(mktemp -d)
        # pi subtracts 4,096 tokens from the declared window when it limits a reply, so they are added here.
        quarter=$((LAB_WINDOW / 4)) margin=4096
        cat > "$PI_CODING_AGENT_DIR/models.json" <<JSON
        { "providers": { "lab": { "baseUrl": "$LAB_BASE_URL", "api": "openai-completions", "apiKey": "placeholder",
          "models": [{ "id": "$LAB_MODEL", "contextWindow": $((LAB_WINDOW + margin)), "maxTokens": $quarter }] } } }
        JSON
        # pi's default reserves are larger than a small window.
        echo "{ \"compaction\": { \"reserveTokens\": $((quarter + margin)), \"keepRecentTokens\": $quarter } }" > "$PI_CODING_AGENT_DIR/settings.json"
      - pi --provider lab --model "$LAB_MODEL" --print

  # pi in a shell loop that passes it the failure, until the visible check passes.
  - name: pi-loop
    bare: true
    agent:
      - *set-up-pi
      - |
        prompt=$(cat)
        while :; do
          printf '%s\n\n%s\n' "$prompt" "$feedback" | pi --provider lab --model "$LAB_MODEL" --print
          output=$(bash -c "$LAB_CHECK" 2>&1) && break
          feedback="The check fails: $(tail -c 1500 <<< "$output")"
        done

  # aider adds every file that its message names, so it gets the task without the check's command.
  - name: aider
    bare: true
    agent: |
      type aider > /dev/null || exit 127
      export HOME=$(mktemp -d) LITELLM_LOCAL_MODEL_COST_MAP=True
      echo "{ \"openai/$LAB_MODEL\": { \"max_input_tokens\": $LAB_WINDOW, \"mode\": \"chat\" } }" > ~/models.json
      task=$(grep -v '^Check:')
      echo "$LAB_CHECK" > ~/check.sh
      aider --model "openai/$LAB_MODEL" --openai-api-base "$LAB_BASE_URL" --model-metadata-file ~/models.json \
        --test-cmd "bash $HOME/check.sh" --auto-test --no-auto-lint --yes-always --no-auto-commits --no-gitignore \
        --no-check-update --no-analytics --no-show-model-warnings --message "$task" $(grep -oE '[[:alnum:]_/]+\.py' <<< "$task")

  - name: mini-swe-agent
    bare: true
    agent:
      - &set-up-mini |
        export MSWEA_CONFIGURED=1 MSWEA_SILENT_STARTUP=1 MSWEA_COST_TRACKING=ignore_errors MSWEA_GLOBAL_CONFIG_DIR=$(mktemp -d)
        export LITELLM_LOCAL_MODEL_COST_MAP=True
        trajectory=$MSWEA_GLOBAL_CONFIG_DIR/trajectory.json
        work() {
          mini --yolo --exit-immediately --model "openai/$LAB_MODEL" --output "$trajectory" --task "$(cat)" "$@" || return
          # It exits 0 when it gives up, too.
          grep -q '"exit_status": "Submitted"' "$trajectory"
        }
      - work

  # Its setting for models that cannot make native tool calls.
  - name: mini-text
    bare: true
    agent:
      - *set-up-mini
      - work --config mini_textbased.yaml --model-class litellm_textbased

compare: [[pi, pawl], [pi-loop, pawl], [aider, pawl], [mini-swe-agent, pawl], [mini-text, pawl]]
