#!/usr/bin/env bash
# Measures the rules of Apache Calcite's planner in three ways. Needs a JDK, Maven and sudo.
# usage: examples/calcite/trial.sh [TABLES [SECONDS]]
set -euo pipefail
cd "$(dirname "$0")/../.."

out=$PWD/build/calcite
as_root=()
((EUID == 0)) || as_root=(sudo)

make -s all jvm
mkdir -p "$out"
mvn -q -B -f examples/calcite dependency:build-classpath -Dmdep.outputFile="$out/classpath" >&2
classpath=$out:build/opscope.jar:$(<"$out/classpath")
javac -Xlint:all,-classfile,-path -Werror -cp "$classpath" -d "$out" examples/calcite/Trial.java

# The last three flags give Flight Recorder its best chance: whole stacks, at any instruction.
"${as_root[@]}" build/opscope record -o "$out/ops.pb.gz" -o "$out/ops.folded" -- \
    "$(command -v java)" -cp "$classpath" --enable-native-access=ALL-UNNAMED \
    -XX:+PreserveFramePointer -XX:FlightRecorderOptions:stackdepth=2048 \
    -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints Trial "${1:-6}" "${2:-20}" "$out"
python3 examples/calcite/table.py "$out"
