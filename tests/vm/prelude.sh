# shellcheck shell=dash
# What every script in a guest can use.

# record NAME ARGUMENT...: writes NAME.pb.gz.
record() {
    local name=$1
    shift
    opscope record -F "${rate:-997}" -o "$name.pb.gz" "$@"
}

# start_recording NAME ARGUMENT...: the same in the background, as $loader, once that is sampling.
start_recording() {
    local name=$1 call=
    shift
    ${opscope:-opscope} record -F "${rate:-997}" -o "$name.pb.gz" "$@" &
    loader=$!
    until [ "$call" = "${ppoll_number:-271}" ]; do
        usleep 50000
        read -r call _ <"/proc/$loader/syscall"
    done
}

stop_recording() {
    kill "$loader"
    wait "$loader"
}

# await_timers_on "CPU...": until the kernel lists timers of perf on just those CPUs.
await_timers_on() {
    until [ "$(awk '/^cpu:/ { cpu = $2 } /perf_swevent_hrtimer/ { print cpu }' /proc/timer_list |
        uniq | xargs)" = "$1" ]; do usleep 100000; done
}

# start_target COMMAND...: in the background, as $target, once it has printed "ready".
start_target() {
    rm -f /tmp/input /tmp/output
    mkfifo /tmp/input /tmp/output
    "$@" </tmp/input >/tmp/output &
    # shellcheck disable=SC2034
    target=$!
    exec 4>/tmp/input 5</tmp/output
    await_target
}

await_target() {
    read -r _ <&5
}

# Ends one "wait" of the target's.
release_target() {
    echo >&4
}
