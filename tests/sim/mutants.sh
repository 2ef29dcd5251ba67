#!/bin/sh
# Plants each bug of bugs.txt in a copy of its source file, and expects the simulator to fail.
# `make mutants` runs it with a work folder and the simulator's objects, and sets COMPILE and LINK.
set -eu

bugs=tests/sim/bugs.txt
work=$1
shift
objects=$*

# part NUMBER WORD: the lines of that bug that begin with WORD, without it.
part() {
    awk -v number="$1" -v word="$2" '$1 == "bug" { n++ }
        n == number && $1 == word { print substr($0, length(word) + 2) }' "$bugs"
}

# plant FILE: replaces the one occurrence of $OLD with $NEW.
plant() {
    awk '{ sub(/^ +/, ""); text = text $0 "\n" }
        END {
            at = index(text, ENVIRON["OLD"])
            rest = substr(text, at + length(ENVIRON["OLD"]))
            if (!at || index(rest, ENVIRON["OLD"]))
                exit 1
            printf "%s%s%s", substr(text, 1, at - 1), ENVIRON["NEW"], rest
        }' "$1"
}

# hunt NUMBER: prints the verdict, and fails unless the bug was caught.
hunt() {
    file=$(part "$1" in)
    if ! OLD=$(part "$1" -) NEW=$(part "$1" +) plant "lib/$file" >"$work/$file"; then
        echo "  NOT PLANTED: its text is not in lib/$file exactly once"
        return 1
    fi
    others=$(echo "$objects" | sed "s|[^ ]*/lib/${file%.c}\.o||")
    # shellcheck disable=SC2086 # each object is a word
    eval "$COMPILE"' -w -iquote lib -c -o "$work/bug.o" "$work/$file"' &&
        eval "$LINK"' -o "$work/sim" "$work/bug.o"' $others || return 1
    if "$work/sim" --count 100000 >"$work/output"; then
        echo '  SURVIVED'
        return 1
    fi
    grep '^FAILED' "$work/output" >"$work/verdict" && sed 's/^FAILED/  caught by/' "$work/verdict"
}

mkdir -p "$work"
total=$(grep -c '^bug ' "$bugs")
missed=0
number=0
while [ $((number += 1)) -le "$total" ]; do
    part "$number" bug
    hunt "$number" || missed=$((missed + 1))
done
echo "$((total - missed)) of $total planted bugs were caught"
[ "$missed" -eq 0 ]
