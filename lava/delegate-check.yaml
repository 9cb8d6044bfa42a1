metadata:
  format: Lava-Test Test Definition 1.0
  name: delegate-check
  description: Checks that a TFLite delegate really runs operators, and that the answers are right.
  scope:
    - functional

params:
  # The command, already installed on the board.
  DELEGATE_CHECK: delegate-check
  # Split at spaces, with no quoting. Such as: sweep --backend CpuAcc --shard 1/4
  ARGUMENTS: run

run:
  steps:
    # A * in the arguments is a filter's, not the shell's.
    - set -f
    - if "$DELEGATE_CHECK" $ARGUMENTS --lava; then result=pass; else result=fail; fi
    # A delegate that does not load, or passes nothing, fails no single case.
    - lava-test-case exit-status --result "$result"
