# What the scripts in this folder share. They source it from the repository's root.

export CARGO_INCREMENTAL=0

# The arguments with which cargo chooses the published crates.
published=()
for crate in crates/*; do published+=(-p "${crate#crates/}"); done

fail() {
    echo "error: $*" >&2
    exit 1
}

# need_debian PROGRAM PACKAGE...
need_debian() {
    command -v "$1" >/dev/null && return
    shift
    command -v apt-get >/dev/null || fail "there is no apt-get; install the like of: $*"
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install $*"
        as_root=(sudo "${as_root[@]}")
    fi
    # Steps that run side by side take turns, since apt fails if it is already running.
    local apt=(flock "${TMPDIR:-/tmp}" "${as_root[@]}" apt-get)
    if [ ! -e "$run/apt-updated" ]; then
        "${apt[@]}" update -qq
        touch "$run/apt-updated"
    fi
    "${apt[@]}" install -qq -y --no-install-recommends "$@" >/dev/null
}

# Runs the function step_NAME for each name, also after a failure, and then sums them up. The steps
# can keep files in the folder $run.
run_steps() {
    local step started outcome status failures=0
    for step; do
        declare -F "step_$step" >/dev/null || fail "there is no step named $step"
    done
    run=$(mktemp -d)
    trap 'rm -rf "$run"' EXIT
    for step; do
        echo "==== $step"
        started=$SECONDS outcome=ok
        # As a condition, the step would run with `set -e` turned off.
        set +e
        (
            set -e
            "step_$step"
        )
        status=$?
        set -e
        if [ "$status" != 0 ]; then
            outcome=FAILED failures=$((failures + 1))
        fi
        printf '%-12s %-6s %4d s\n' "$step" "$outcome" $((SECONDS - started)) >>"$run/summary"
    done
    cat "$run/summary"
    [ "$failures" = 0 ]
}
